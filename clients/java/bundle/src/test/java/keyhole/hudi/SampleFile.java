package keyhole.hudi;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import keyhole.Server;
import org.apache.avro.generic.IndexedRecord;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.common.config.HoodieConfig;
import org.apache.hudi.common.model.HoodieFileFormat;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.model.HoodieRecord.HoodieRecordType;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.io.storage.HoodieIOFactory;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.HoodieStorageUtils;
import org.apache.hudi.storage.StoragePath;
import org.apache.hudi.storage.hadoop.HadoopStorageConfiguration;

/** A record index file, and ways to read it that link against every Hudi release. */
final class SampleFile {
  /** Its name needs escaping, as those of a partitioned index do. */
  static final String KEY = "my table+é/.hoodie/metadata/record_index/a%3Db-0_0-1-1_20250101.hfile";

  final Path file;
  final List<String> keys;

  SampleFile(Path folder, int count) throws Exception {
    file = folder.resolve("sample.hfile");
    Path list = folder.resolve("keys");
    Server.run("sample", file, "--count", count, "--block-size", "64KiB", "--keys-out", list);
    keys = Files.readAllLines(list);
  }

  StoragePath copyTo(Server server, String bucket) throws IOException {
    Path copy = server.origin.resolve(bucket).resolve(KEY);
    Files.createDirectories(copy.getParent());
    Files.copy(file, copy);
    return new StoragePath("s3a://" + bucket + "/" + KEY);
  }

  List<String> everyNth(int step) {
    return IntStream.range(0, keys.size() / step)
        .mapToObj(i -> keys.get(i * step))
        .collect(Collectors.toList());
  }

  /** Hudi's own reader of the local file. */
  HoodieAvroHFileReaderImplBase stockReader() throws IOException {
    StoragePath path = new StoragePath(file.toUri());
    return reader(storage(path, new Configuration()), path);
  }

  static HoodieStorage storage(StoragePath path, Configuration conf) {
    return HoodieStorageUtils.getStorage(path, new HadoopStorageConfiguration(conf));
  }

  static HoodieStorage connectorStorage(StoragePath path, Configuration conf) {
    conf.set("hoodie.storage.class", "keyhole.hudi.KeyholeStorage");
    return storage(path, conf);
  }

  static HoodieAvroHFileReaderImplBase reader(HoodieStorage storage, StoragePath path)
      throws IOException {
    return (HoodieAvroHFileReaderImplBase)
        HoodieIOFactory.getIOFactory(storage)
            .getReaderFactory(HoodieRecordType.AVRO)
            .getFileReader(new HoodieConfig(), path, HoodieFileFormat.HFILE);
  }

  static List<String> byKeys(HoodieAvroHFileReaderImplBase reader, List<String> keys)
      throws IOException {
    return texts(reader.getRecordsByKeysIterator(keys));
  }

  static List<String> byPrefixes(HoodieAvroHFileReaderImplBase reader, List<String> prefixes)
      throws IOException {
    return texts(reader.getRecordsByKeyPrefixIterator(prefixes));
  }

  /** The fields of each record, as text. */
  static List<String> texts(ClosableIterator<HoodieRecord<IndexedRecord>> records) {
    List<String> texts = new ArrayList<>();
    records.forEachRemaining(
        record -> {
          IndexedRecord data = record.getData();
          texts.add(
              data.getSchema().getFields().stream()
                  .map(field -> String.valueOf(data.get(field.pos())))
                  .collect(Collectors.joining(" ")));
        });
    records.close();
    return texts;
  }
}
