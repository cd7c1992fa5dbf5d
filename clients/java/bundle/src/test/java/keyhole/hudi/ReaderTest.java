package keyhole.hudi;

import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static keyhole.hudi.SampleFile.byKeys;
import static keyhole.hudi.SampleFile.byPrefixes;
import static keyhole.hudi.SampleFile.connectorStorage;
import static keyhole.hudi.SampleFile.reader;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.Collectors;
import keyhole.Server;
import org.apache.avro.generic.IndexedRecord;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.common.config.HoodieMetadataConfig;
import org.apache.hudi.common.engine.HoodieLocalEngineContext;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.metadata.HoodieBackedTableMetadata;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StoragePath;
import org.apache.hudi.storage.inline.InLineFSUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Lookups through keyhole give what Hudi's own reader gives, and never read the file. */
class ReaderTest {
  private static final String LOOKUP = "Lookup 200 " + SampleFile.KEY;

  private static Server server;
  private static SampleFile sample;
  private StoragePath path;

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    server = new Server(folder);
    sample = new SampleFile(folder, Answers.MAX_KEYS + 100);
  }

  @AfterAll
  static void stop() {
    server.close();
  }

  @BeforeEach
  void copyTheFile() throws IOException {
    path = sample.copyTo(server, Server.newBucket());
  }

  private HoodieAvroHFileReaderImplBase connector() throws IOException {
    return reader(connectorStorage(path, server.conf()), path);
  }

  private List<String> requests() throws Exception {
    return server.requests(path, "Lookup", "GetObject");
  }

  @Test
  void theTestsRunOnTheReleaseThatWasAskedFor() {
    String jar = HoodieStorage.class.getProtectionDomain().getCodeSource().toString();
    assertTrue(jar.contains(System.getProperty("hudi.release")), jar);
    assertTrue(Release.current().isPresent());
  }

  @Test
  void anUnknownReleaseIsLeftAlone() {
    try (Warnings warnings = new Warnings()) {
      assertFalse(Release.named("1.3.0").isPresent());
      assertEquals(1, warnings.messages.size());
    }
    assertFalse(Release.named("1.10.0").isPresent());
  }

  @Test
  void keysAreFoundInOneRequest() throws Exception {
    List<String> present = sample.everyNth(997);
    TreeSet<String> keys = new TreeSet<>(present);
    keys.addAll(asList("!", "8 \"absent\"\\\n\0é\uD83D\uDE00", "zzz"));
    List<String> found = byKeys(connector(), new ArrayList<>(keys));
    assertEquals(present.size(), found.size());
    assertEquals(byKeys(sample.stockReader(), present), found);
    assertEquals(singletonList(LOOKUP), requests());
  }

  @Test
  void prefixesMayOverlapAndSpanBlocksOfTheAnswer() throws Exception {
    List<String> prefixes = asList("!", "0", "00", "1", "2", "3", "4", "5", "6", "7x", "f", "z");
    List<String> keys =
        sample.keys.stream().filter(key -> key.matches("[0-6f].*")).collect(Collectors.toList());
    assertEquals(byKeys(sample.stockReader(), keys), byPrefixes(connector(), prefixes));
    assertEquals(singletonList(LOOKUP), requests());
  }

  @Test
  void nothingMayBeFound() throws Exception {
    assertEquals(emptyList(), byKeys(connector(), asList("absent", "too")));
    assertEquals(emptyList(), byPrefixes(connector(), asList("absent", "too")));
    assertEquals(asList(LOOKUP, LOOKUP), requests());
  }

  @Test
  void aLogBlockIsAWindowAndItsIteratorOutlivesTheReader() throws Exception {
    StoragePath log = new StoragePath(path.getParent(), ".a-0_20250101.log.1_0-1-1");
    Path file = server.origin.resolve(log.toUri().getAuthority() + log.toUri().getPath());
    try (OutputStream out = Files.newOutputStream(file)) {
      out.write(new byte[777]);
      Files.copy(sample.file, out);
      out.write(new byte[33]);
    }
    StoragePath block = InLineFSUtils.getInlineFilePath(log, "s3a", 777, Files.size(sample.file));
    HoodieStorage outer = connectorStorage(log, server.conf());
    List<String> keys = sample.everyNth(9973);
    ClosableIterator<HoodieRecord<IndexedRecord>> records;
    try (HoodieAvroHFileReaderImplBase reader =
        reader(outer.newInstance(block, outer.getConf().getInline()), block)) {
      records = reader.getRecordsByKeysIterator(keys);
    }
    assertEquals(byKeys(sample.stockReader(), keys), SampleFile.texts(records));
    assertEquals(singletonList("Lookup 200 " + log.toUri().getPath().substring(1)), requests());
  }

  @Test
  void soManyKeysThatTheFileIsSmallerAreNotSent() throws Exception {
    List<String> keys = sample.everyNth(2);
    assertEquals(keys.size(), byKeys(connector(), keys).size());
    assertEquals(emptyList(), server.requests(path, "Lookup"));
  }

  @Test
  void withAHigherThresholdTheyAreSentInBatches() throws Exception {
    Configuration conf = server.conf();
    String bucket = path.toUri().getAuthority();
    conf.set("fs.s3a.bucket." + bucket + ".keyhole.download.threshold", "10");
    List<String> found = byKeys(reader(connectorStorage(path, conf), path), sample.keys);
    assertEquals(byKeys(sample.stockReader(), sample.keys), found);
    assertEquals(asList(LOOKUP, LOOKUP), requests());
  }

  @Test
  void aScanIsAPlainRead() throws Exception {
    assertEquals(sample.keys.size(), connector().getTotalRecords());
    assertEquals(sample.keys.size(), SampleFile.texts(connector().getRecordIterator()).size());
    assertEquals(emptyList(), server.requests(path, "Lookup"));
  }

  @Test
  void aRealTableListsTheSameFiles() throws Exception {
    String bucket = path.toUri().getAuthority();
    StoragePath local = new StoragePath(server.addTable(bucket, "mor015_5after").toUri());
    StoragePath remote = new StoragePath("s3a://" + bucket + "/mor015_5after");
    List<String> expected = files(SampleFile.storage(local, new Configuration()), local);
    assertFalse(expected.isEmpty());
    assertEquals(expected, files(connectorStorage(remote, server.conf()), remote));
    List<String> requests = requests();
    assertTrue(requests.stream().anyMatch(line -> line.startsWith("Lookup 200")));
    assertFalse(requests.stream().anyMatch(line -> line.matches("GetObject.*hfile")));
  }

  private static List<String> files(HoodieStorage storage, StoragePath table) throws IOException {
    List<String> names = new ArrayList<>();
    try (HoodieBackedTableMetadata metadata =
        new HoodieBackedTableMetadata(
            new HoodieLocalEngineContext(storage.getConf()),
            storage,
            HoodieMetadataConfig.newBuilder().enable(true).build(),
            table.toString())) {
      for (String partition : metadata.getAllPartitionPaths()) {
        metadata
            .getAllFilesInPartition(new StoragePath(table, partition))
            .forEach(file -> names.add(file.getPath().getName() + " " + file.getLength()));
      }
    }
    names.sort(null);
    return names;
  }
}
