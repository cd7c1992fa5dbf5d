package keyhole.hudi;

import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.metadata.HoodieTableMetadata;
import org.apache.hudi.table.HoodieTable;

/** Hudi 1.2. {@link Release} loads it by name. */
final class Release12 extends Release {
  @Override
  KeyholeReader reader(MetadataFile file, HoodieAvroHFileReaderImplBase stock) {
    return new HoodieSchemaReader(file, stock);
  }

  @Override
  boolean hasTableLookups() {
    return true;
  }

  @Override
  HoodieTableMetadata metadataOf(HoodieTable<?, ?, ?, ?> table) {
    return table.getTableMetadata();
  }
}
