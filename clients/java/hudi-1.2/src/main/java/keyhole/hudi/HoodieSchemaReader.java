package keyhole.hudi;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.avro.generic.IndexedRecord;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.schema.HoodieSchema;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;

/** The reader for Hudi 1.2, which has a schema type of its own. */
final class HoodieSchemaReader extends KeyholeReader {
  HoodieSchemaReader(MetadataFile file, HoodieAvroHFileReaderImplBase stock) {
    super(file, stock);
  }

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeysIterator(
      List<String> keys, HoodieSchema schema) throws IOException {
    return find(Match.KEYS, keys, (file, some) -> file.getRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeyPrefixIterator(
      List<String> prefixes, HoodieSchema schema) throws IOException {
    return find(
        Match.PREFIXES, prefixes, (file, some) -> file.getRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordsByKeysIterator(
      List<String> keys, HoodieSchema schema) throws IOException {
    return find(
        Match.KEYS, keys, (file, some) -> file.getIndexedRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordsByKeyPrefixIterator(
      List<String> prefixes, HoodieSchema schema) throws IOException {
    return find(
        Match.PREFIXES,
        prefixes,
        (file, some) -> file.getIndexedRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getEngineRecordsByKeysIterator(
      List<String> keys, HoodieSchema schema) throws IOException {
    return find(
        Match.KEYS, keys, (file, some) -> file.getEngineRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getEngineRecordsByKeyPrefixIterator(
      List<String> prefixes, HoodieSchema schema) throws IOException {
    return find(
        Match.PREFIXES,
        prefixes,
        (file, some) -> file.getEngineRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordIterator(
      HoodieSchema written, HoodieSchema wanted) throws IOException {
    return stock.getIndexedRecordIterator(written, wanted);
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordIterator(
      HoodieSchema written, HoodieSchema wanted, Map<String, String> renamed) throws IOException {
    return stock.getIndexedRecordIterator(written, wanted, renamed);
  }

  @Override
  public HoodieSchema getSchema() {
    return stock.getSchema();
  }
}
