package keyhole.hudi;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import keyhole.client.KeyholeClient;
import keyhole.client.Request;
import keyhole.client.Response;
import keyhole.client.Settings;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.IndexedRecord;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hudi.common.model.HoodieRecordGlobalLocation;
import org.apache.hudi.common.table.HoodieTableMetaClient;
import org.apache.hudi.common.table.timeline.HoodieInstant;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.Pair;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.metadata.HoodieMetadataPayload;
import org.apache.hudi.storage.HoodieStorageUtils;
import org.apache.hudi.storage.StorageConfiguration;
import org.apache.hudi.storage.StoragePath;

/**
 * A table's record index, asked in one request, as of exactly the commits that the job sees. A
 * location from any other set of commits could make an upsert write a duplicate.
 */
final class RecordIndex implements Serializable {
  private static final long serialVersionUID = 1;

  private final StoragePath table;
  private final StorageConfiguration<?> conf;
  private final String commits;

  RecordIndex(HoodieTableMetaClient metaClient) {
    table = metaClient.getBasePath();
    conf = metaClient.getStorageConf();
    commits = digestOfCommits(metaClient);
  }

  /** The value of keyhole's {@code commits} parameter. */
  private static String digestOfCommits(HoodieTableMetaClient metaClient) {
    return DigestUtils.sha256Hex(
        metaClient
            .getActiveTimeline()
            .getInstantsAsStream()
            .filter(HoodieInstant::isCompleted)
            .filter(instant -> instant.getAction().matches("(delta|replace)?commit"))
            .map(instant -> instant.requestedTime() + "\n")
            .sorted()
            .collect(Collectors.joining()));
  }

  /** Whether keyhole takes requests now. */
  boolean isReachable() {
    return Lookups.isOnS3(table)
        && Lookups.attempt(table, conf, (client, settings) -> Optional.of(true)).isPresent();
  }

  /**
   * The location of each key that exists, or empty if Hudi must look for itself. That is also the
   * case for very many keys: file by file, it can be judged whether a download is cheaper.
   */
  Optional<List<Pair<String, HoodieRecordGlobalLocation>>> locate(
      List<String> keys, Option<String> partition) {
    if (!Lookups.isOnS3(table) || keys.isEmpty() || keys.size() > Answers.MAX_KEYS) {
      return Optional.empty();
    }
    return Lookups.attempt(
        table,
        conf,
        (client, settings) -> Optional.of(decode(ask(client, settings, keys, partition))));
  }

  private byte[] ask(
      KeyholeClient client, Settings settings, List<String> keys, Option<String> partition)
      throws IOException {
    Request request =
        Request.about(table.toUri())
            .with("hudi", "records")
            .with("index", "record_index")
            .with("commits", commits);
    if (partition.isPresent()) {
      request = request.with("partition", partition.get());
    }
    try (Response response = client.send(Answers.ask(request, settings, Match.KEYS, keys))) {
      if (!commits.equals(response.header("x-keyhole-commits"))) {
        throw new IllegalStateException("it did not confirm the job's commits; upgrade keyhole");
      }
      return response.readAll(Answers.MAX_BYTES);
    }
  }

  private List<Pair<String, HoodieRecordGlobalLocation>> decode(byte[] answer) throws IOException {
    HoodieAvroHFileReaderImplBase reader =
        Answers.open(HoodieStorageUtils.getStorage(table, conf), table, answer, Option.empty());
    List<Pair<String, HoodieRecordGlobalLocation>> locations = new ArrayList<>();
    for (IndexedRecord entry : HoodieAvroHFileReaderImplBase.readAllRecords(reader)) {
      GenericRecord record = (GenericRecord) entry;
      HoodieMetadataPayload payload = new HoodieMetadataPayload(Option.of(record));
      locations.add(Pair.of(record.get("key").toString(), payload.getRecordGlobalLocation()));
    }
    return locations;
  }
}
