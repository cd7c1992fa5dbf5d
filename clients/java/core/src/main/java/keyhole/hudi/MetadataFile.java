package keyhole.hudi;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.stream.Collectors;
import keyhole.client.KeyholeClient;
import keyhole.client.Request;
import keyhole.client.Response;
import keyhole.client.Settings;
import org.apache.avro.Schema;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.ClosableIterator;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StoragePath;
import org.apache.hudi.storage.inline.InLineFSUtils;
import org.apache.spark.unsafe.types.UTF8String;

/** An HFile of a metadata table, as keyhole is asked about it: a base file, or a block of a log. */
final class MetadataFile {
  static final long SIZE_UNKNOWN = -1;

  /** Fewer key bytes than this cost less to send than the calls that a download takes. */
  private static final long FEW_KEY_BYTES = 64 * 1024;

  /** One of the reader's lookup methods, to run on an answer or on the real file. */
  interface Search<T> {
    ClosableIterator<T> in(HoodieAvroHFileReaderImplBase reader, List<String> keys)
        throws IOException;
  }

  private final HoodieStorage storage;
  private final StoragePath object;
  private final Option<Schema> schema;
  private final Request request;
  private final long knownSize;

  MetadataFile(HoodieStorage storage, StoragePath path, long size, Option<Schema> schema) {
    this.storage = storage;
    this.schema = schema;
    if (InLineFSUtils.SCHEME.equals(path.toUri().getScheme())) {
      object = InLineFSUtils.getOuterFilePathFromInlinePath(path);
      knownSize = InLineFSUtils.length(path);
      request =
          Request.about(object.toUri())
              .with("offset", InLineFSUtils.startOffset(path))
              .with("length", knownSize);
    } else {
      object = path;
      knownSize = size;
      request = Request.about(object.toUri());
    }
  }

  boolean isOnS3() {
    return Lookups.isOnS3(object) && object.toUri().getPath().contains("/.hoodie/metadata/");
  }

  /** Empty if the file itself must be read. Every request is complete before this returns. */
  <T> Optional<ClosableIterator<T>> find(Match match, List<String> keys, Search<T> search) {
    if (keys.isEmpty() || (match == Match.PREFIXES && keys.contains(""))) {
      return Optional.empty();
    }
    return Lookups.attempt(
        object,
        storage.getConf(),
        (client, settings) ->
            isDownloadCheaper(keys, settings)
                ? Optional.empty()
                : Optional.of(ask(client, settings, match, inByteOrder(keys), search)));
  }

  private boolean isDownloadCheaper(List<String> keys, Settings settings) throws IOException {
    long keyBytes = keys.stream().mapToLong(String::length).sum();
    if (keyBytes <= FEW_KEY_BYTES) {
      return false;
    }
    long size = knownSize > 0 ? knownSize : storage.getPathInfo(object).getLength();
    return keyBytes > size * settings.downloadThreshold();
  }

  /** Hudi's reader only seeks forwards, and an answer is sorted by bytes, not as Java sorts. */
  private static List<String> inByteOrder(List<String> keys) {
    return keys.stream()
        .map(UTF8String::fromString)
        .sorted()
        .map(UTF8String::toString)
        .collect(Collectors.toList());
  }

  private <T> ClosableIterator<T> ask(
      KeyholeClient client, Settings settings, Match match, List<String> keys, Search<T> search)
      throws IOException {
    Concatenation<T> records = new Concatenation<>();
    long room = Answers.MAX_BYTES;
    for (int start = 0, end; start < keys.size(); start = end) {
      end = endOfBatch(match, keys, start);
      List<String> batch = keys.subList(start, end);
      byte[] answer;
      try (Response response =
          client.send(Answers.ask(request.with("lookup", ""), settings, match, batch))) {
        answer = response.readAll(room);
      }
      room -= answer.length;
      records.parts.add(search.in(Answers.open(storage, object, answer, schema), batch));
    }
    return records;
  }

  /** Prefixes may overlap, and a record that matched in two batches would come twice. */
  private static int endOfBatch(Match match, List<String> keys, int start) {
    return match == Match.PREFIXES ? keys.size() : Math.min(start + Answers.MAX_KEYS, keys.size());
  }

  private static final class Concatenation<T> implements ClosableIterator<T> {
    final Deque<ClosableIterator<T>> parts = new ArrayDeque<>();

    @Override
    public boolean hasNext() {
      while (!parts.isEmpty() && !parts.peek().hasNext()) {
        parts.remove().close();
      }
      return !parts.isEmpty();
    }

    @Override
    public T next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      return parts.peek().next();
    }

    @Override
    public void close() {
      parts.forEach(ClosableIterator::close);
      parts.clear();
    }
  }
}
