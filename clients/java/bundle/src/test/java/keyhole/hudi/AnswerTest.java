package keyhole.hudi;

import static java.util.Collections.singletonList;
import static keyhole.hudi.SampleFile.byKeys;
import static keyhole.hudi.SampleFile.byPrefixes;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import keyhole.Server;
import keyhole.client.KeyholeClient;
import keyhole.client.Request;
import keyhole.client.Response;
import keyhole.client.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.common.config.HoodieConfig;
import org.apache.hudi.common.model.HoodieFileFormat;
import org.apache.hudi.common.model.HoodieRecord.HoodieRecordType;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.io.storage.HoodieIOFactory;
import org.apache.hudi.storage.StoragePath;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Every {@code format=hfile} answer opens in each reader of the release, HBase's included. */
class AnswerTest {
  private static final String BUCKET = Server.newBucket();

  private static Path folder;
  private static Server server;
  private static SampleFile sample;
  private static URI file;

  @BeforeAll
  static void start(@TempDir Path temporary) throws Exception {
    folder = temporary;
    server = new Server(folder);
    sample = new SampleFile(folder, 25_000);
    file = sample.copyTo(server, BUCKET).toUri();
    Server.run(
        "sample",
        "--table",
        server.origin.resolve(BUCKET + "/made"),
        "--count",
        25_000,
        "--partitions",
        2);
  }

  @AfterAll
  static void stop() {
    server.close();
  }

  /** The empty prefix gives an answer of several blocks. */
  @ParameterizedTest
  @CsvSource({"absent, gz", "absent, none", "ab, gz", "ab, none", "'', gz", "'', none"})
  void ofAFile(String prefix, String codec) throws Exception {
    List<String> keys = new ArrayList<>(sample.keys);
    keys.removeIf(key -> !key.startsWith(prefix));
    assertOpens(Request.about(file).with("prefix", prefix).with("codec", codec), keys);
  }

  @ParameterizedTest
  @CsvSource({"absent, gz", "ab, none", "'', gz"})
  void ofATable(String prefix, String codec) throws Exception {
    Request request =
        Request.about(URI.create("s3a://" + BUCKET + "/made"))
            .with("hudi", "records")
            .with("index", "record_index")
            .with("prefix", prefix);
    TreeSet<String> keys = new TreeSet<>();
    for (String line : new String(fetch(request), "UTF-8").split("\n")) {
      if (!line.isEmpty()) {
        keys.add(line.split("\"")[3]);
      }
    }
    assertEquals(prefix.equals("absent"), keys.isEmpty());
    assertOpens(request.with("codec", codec), new ArrayList<>(keys));
  }

  private static byte[] fetch(Request request) throws IOException {
    Settings settings = Settings.of(new org.apache.hadoop.fs.Path(file), server.conf());
    try (Response response = new KeyholeClient(settings, Duration.ofMinutes(1)).send(request)) {
      return response.readAll(Long.MAX_VALUE);
    }
  }

  private static void assertOpens(Request request, List<String> keys) throws IOException {
    Path answer = Files.createTempFile(folder, "answer", ".hfile");
    Files.write(answer, fetch(request.with("format", "hfile")));
    StoragePath path = new StoragePath(answer.toUri());
    // Only 0.15 and 1.0 still have HBase's reader.
    boolean hasHBase = System.getProperty("hudi.release").compareTo("1.1") < 0;
    for (boolean isNative : hasHBase ? new boolean[] {true, false} : new boolean[] {true}) {
      HoodieConfig config = new HoodieConfig();
      config.setValue("_hoodie.hfile.use.native.reader", Boolean.toString(isNative));
      try (HoodieAvroHFileReaderImplBase reader =
          (HoodieAvroHFileReaderImplBase)
              HoodieIOFactory.getIOFactory(SampleFile.storage(path, new Configuration()))
                  .getReaderFactory(HoodieRecordType.AVRO)
                  .getFileReader(config, path, HoodieFileFormat.HFILE)) {
        assertEquals(isNative, reader.getClass().getName().contains("Native"));
        assertEquals(keys.size(), reader.getTotalRecords());
        List<String> all = SampleFile.texts(reader.getRecordIterator());
        assertEquals(keys.size(), all.size());
        assertEquals(0, byKeys(reader, singletonList("absent")).size());
        for (int i = 0; i < keys.size(); i += Math.max(keys.size() / 3 - 1, 1)) {
          List<String> key = singletonList(keys.get(i));
          assertEquals(singletonList(all.get(i)), byKeys(reader, key));
          assertEquals(singletonList(all.get(i)), byPrefixes(reader, key));
        }
      }
    }
  }
}
