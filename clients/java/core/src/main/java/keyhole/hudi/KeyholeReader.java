package keyhole.hudi;

import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.avro.generic.IndexedRecord;
import org.apache.hudi.common.bloom.BloomFilter;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.common.util.collection.Pair;
import org.apache.hudi.expression.Predicate;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;

/**
 * A reader that sends its keys and prefixes to keyhole, and leaves all else to Hudi's own reader of
 * the file, which reads nothing until it is asked. Subclasses add the methods that name a schema.
 */
abstract class KeyholeReader extends HoodieAvroHFileReaderImplBase {
  final HoodieAvroHFileReaderImplBase stock;
  private final MetadataFile file;

  KeyholeReader(MetadataFile file, HoodieAvroHFileReaderImplBase stock) {
    this.file = file;
    this.stock = stock;
  }

  /** Runs {@code search} on keyhole's answer, or on the file itself if there is none. */
  final <T> ClosableIterator<T> find(Match match, List<String> keys, MetadataFile.Search<T> search)
      throws IOException {
    Optional<ClosableIterator<T>> found = file.find(match, keys, search);
    return found.isPresent() ? found.get() : search.in(stock, keys);
  }

  // By default these two would ask for the schema, and so open the file.

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeysIterator(List<String> keys)
      throws IOException {
    return find(Match.KEYS, keys, (reader, some) -> reader.getRecordsByKeysIterator(some));
  }

  @Override
  public ClosableIterator<HoodieRecord<IndexedRecord>> getRecordsByKeyPrefixIterator(
      List<String> prefixes) throws IOException {
    return find(
        Match.PREFIXES, prefixes, (reader, some) -> reader.getRecordsByKeyPrefixIterator(some));
  }

  @Override
  public boolean supportKeyPredicate() {
    return stock.supportKeyPredicate();
  }

  @Override
  public boolean supportKeyPrefixPredicate() {
    return stock.supportKeyPrefixPredicate();
  }

  @Override
  public List<String> extractKeys(Option<Predicate> filter) {
    return stock.extractKeys(filter);
  }

  @Override
  public List<String> extractKeyPrefixes(Option<Predicate> filter) {
    return stock.extractKeyPrefixes(filter);
  }

  @Override
  public String[] readMinMaxRecordKeys() {
    return stock.readMinMaxRecordKeys();
  }

  @Override
  public BloomFilter readBloomFilter() {
    return stock.readBloomFilter();
  }

  @Override
  public Set<Pair<String, Long>> filterRowKeys(Set<String> candidates) {
    return stock.filterRowKeys(candidates);
  }

  @Override
  public ClosableIterator<String> getRecordKeyIterator() throws IOException {
    return stock.getRecordKeyIterator();
  }

  @Override
  public long getTotalRecords() {
    return stock.getTotalRecords();
  }

  /** Iterators over answers stay usable, as Hudi expects of those over log blocks. */
  @Override
  public void close() {
    stock.close();
  }
}
