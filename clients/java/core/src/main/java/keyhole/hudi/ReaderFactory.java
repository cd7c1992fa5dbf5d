package keyhole.hudi;

import java.io.IOException;
import java.util.Optional;
import org.apache.avro.Schema;
import org.apache.hudi.common.config.HoodieConfig;
import org.apache.hudi.common.model.HoodieFileFormat;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.io.storage.HoodieFileReader;
import org.apache.hudi.io.storage.HoodieFileReaderFactory;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StoragePath;
import org.apache.hudi.storage.StoragePathInfo;

/**
 * Has Hudi's own factory make every reader, and wraps those of metadata HFiles on S3.
 *
 * <p>From Hudi 1.2 the options hold another type of schema. They are only passed on, never opened,
 * so this class serves every release.
 */
final class ReaderFactory extends HoodieFileReaderFactory {
  private final HoodieFileReaderFactory stock;

  ReaderFactory(HoodieStorage storage, HoodieFileReaderFactory stock) {
    super(storage);
    this.stock = stock;
  }

  @Override
  public HoodieFileReader<?> getFileReader(
      HoodieConfig config, StoragePath path, HoodieFileFormat format, Option<Schema> schema)
      throws IOException {
    HoodieFileReader<?> reader = stock.getFileReader(config, path, format, schema);
    return wrap(reader, path, MetadataFile.SIZE_UNKNOWN, schema);
  }

  @Override
  public HoodieFileReader<?> getFileReader(
      HoodieConfig config, StoragePathInfo file, HoodieFileFormat format, Option<Schema> schema)
      throws IOException {
    HoodieFileReader<?> reader = stock.getFileReader(config, file, format, schema);
    return wrap(reader, file.getPath(), file.getLength(), schema);
  }

  @Override
  public HoodieFileReader<?> getContentReader(
      HoodieConfig config,
      StoragePath path,
      HoodieFileFormat format,
      HoodieStorage contentStorage,
      byte[] content,
      Option<Schema> schema)
      throws IOException {
    return stock.getContentReader(config, path, format, contentStorage, content, schema);
  }

  @Override
  @SuppressWarnings("rawtypes") // As Hudi declares it.
  public HoodieFileReader<?> newBootstrapFileReader(
      HoodieFileReader skeleton, HoodieFileReader data, Option<String[]> fields, Object[] values) {
    return stock.newBootstrapFileReader(skeleton, data, fields, values);
  }

  private HoodieFileReader<?> wrap(
      HoodieFileReader<?> reader, StoragePath path, long size, Option<Schema> schema) {
    Optional<Release> release = Release.current();
    if (!release.isPresent() || !(reader instanceof HoodieAvroHFileReaderImplBase)) {
      return reader;
    }
    MetadataFile file = new MetadataFile(storage, path, size, schema);
    return file.isOnS3()
        ? release.get().reader(file, (HoodieAvroHFileReaderImplBase) reader)
        : reader;
  }
}
