package keyhole.hudi;

import org.apache.hudi.common.model.HoodieRecord.HoodieRecordType;
import org.apache.hudi.io.storage.HoodieFileReaderFactory;
import org.apache.hudi.io.storage.HoodieSparkIOFactory;
import org.apache.hudi.storage.HoodieStorage;

/** Hudi's factory for Spark, but for the Avro readers, with which it reads its metadata table. */
public final class KeyholeIoFactory extends HoodieSparkIOFactory {
  public KeyholeIoFactory(HoodieStorage storage) {
    super(storage);
  }

  @Override
  public HoodieFileReaderFactory getReaderFactory(HoodieRecordType type) {
    HoodieFileReaderFactory stock = super.getReaderFactory(type);
    return type == HoodieRecordType.AVRO ? new ReaderFactory(storage, stock) : stock;
  }
}
