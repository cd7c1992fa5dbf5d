package keyhole.hudi;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.IndexedRecord;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;

/**
 * The reader for Hudi 0.15 to 1.1. Before 1.1, Hudi lacks some of these methods and never calls
 * them.
 */
final class AvroSchemaReader extends KeyholeReader {
  AvroSchemaReader(MetadataFile file, HoodieAvroHFileReaderImplBase stock) {
    super(file, stock);
  }

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeysIterator(
      List<String> keys, Schema schema) throws IOException {
    return find(Match.KEYS, keys, (file, some) -> file.getRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeyPrefixIterator(
      List<String> prefixes, Schema schema) throws IOException {
    return find(
        Match.PREFIXES, prefixes, (file, some) -> file.getRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordsByKeysIterator(
      List<String> keys, Schema schema) throws IOException {
    return find(
        Match.KEYS, keys, (file, some) -> file.getIndexedRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordsByKeyPrefixIterator(
      List<String> prefixes, Schema schema) throws IOException {
    return find(
        Match.PREFIXES,
        prefixes,
        (file, some) -> file.getIndexedRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getEngineRecordsByKeysIterator(
      List<String> keys, Schema schema) throws IOException {
    return find(
        Match.KEYS, keys, (file, some) -> file.getEngineRecordsByKeysIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getEngineRecordsByKeyPrefixIterator(
      List<String> prefixes, Schema schema) throws IOException {
    return find(
        Match.PREFIXES,
        prefixes,
        (file, some) -> file.getEngineRecordsByKeyPrefixIterator(some, schema));
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordIterator(Schema written, Schema wanted)
      throws IOException {
    return stock.getIndexedRecordIterator(written, wanted);
  }

  @Override
  public ClosableIterator<IndexedRecord> getIndexedRecordIterator(
      Schema written, Schema wanted, Map<String, String> renamed) throws IOException {
    return stock.getIndexedRecordIterator(written, wanted, renamed);
  }

  @Override
  public Schema getSchema() {
    return stock.getSchema();
  }
}
