package keyhole.hudi;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import keyhole.Server;
import org.apache.hudi.common.config.HoodieMetadataConfig;
import org.apache.hudi.common.data.HoodieListData;
import org.apache.hudi.common.engine.HoodieLocalEngineContext;
import org.apache.hudi.common.table.HoodieTableMetaClient;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.metadata.FileSystemBackedTableMetadata;
import org.apache.hudi.metadata.HoodieTableMetadata;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StoragePath;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tables that store {@code hoodie.table.format=keyhole}. Spark found the expected locations. */
class RecordIndexTest {
  private static Server server;

  private Path folder;
  private HoodieTableMetaClient table;
  private final Map<String, String> locations = new TreeMap<>();

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    server = new Server(folder);
  }

  @AfterAll
  static void stop() {
    server.close();
  }

  /** Loads the table, and the locations of the rows in the partitions that match. */
  private void load(String name, String partitions) throws Exception {
    String bucket = Server.newBucket();
    folder = server.addTable(bucket, name);
    Files.write(
        folder.resolve(".hoodie/hoodie.properties"),
        "\nhoodie.table.format=keyhole\n".getBytes(UTF_8),
        StandardOpenOption.APPEND);
    StoragePath path = new StoragePath("s3a://" + bucket + "/" + name);
    HoodieStorage storage = SampleFile.connectorStorage(path, server.conf());
    table =
        HoodieTableMetaClient.builder().setStorage(storage).setBasePath(path.toString()).build();
    Path facts = Server.realFile("spark-written/" + name + ".json");
    for (JsonNode row : new ObjectMapper().readTree(facts.toFile()).get("keys")) {
      if (row.get(1).asText().matches(partitions)) {
        locations.put(row.get(0).asText(), row.get(1).asText() + " " + row.get(2).asText());
      }
    }
    assertFalse(locations.isEmpty());
  }

  private HoodieTableMetadata metadata(boolean isEnabled) {
    return table
        .getTableFormat()
        .getMetadataFactory()
        .create(
            new HoodieLocalEngineContext(table.getStorageConf()),
            table.getStorage(),
            HoodieMetadataConfig.newBuilder().enable(isEnabled).build(),
            table.getBasePath().toString());
  }

  private static Map<String, String> locate(
      HoodieTableMetadata metadata, Collection<String> keys, Option<String> partition) {
    List<String> asked = new ArrayList<>(keys);
    asked.add("absent");
    Map<String, String> found = new TreeMap<>();
    metadata
        .readRecordIndexLocationsWithKeys(HoodieListData.lazy(asked), partition)
        .collectAsList()
        .forEach(
            pair ->
                found.put(
                    pair.getKey(),
                    pair.getValue().getPartitionPath() + " " + pair.getValue().getFileId()));
    return found;
  }

  @Test
  void aLookupIsOneRequest() throws Exception {
    load("sec120_1", ".*");
    assertEquals(locations, locate(metadata(true), locations.keySet(), Option.empty()));
    assertEquals(
        singletonList("Table 200 sec120_1"),
        server.requests(table.getBasePath(), "Table", "Lookup"));
    assertEquals(0, locate(metadata(true), emptyList(), Option.empty()).size());
    assertEquals(2, server.requests(table.getBasePath(), "Table", "Lookup").size());
  }

  @Test
  void aPartitionedIndexIsAskedForOnePartition() throws Exception {
    load("prli120_2", "city=sao.*");
    String location = locations.values().iterator().next();
    Option<String> partition = Option.of(location.substring(0, location.lastIndexOf(' ')));
    assertEquals(locations, locate(metadata(true), locations.keySet(), partition));
    assertThrows(
        IllegalArgumentException.class,
        () -> locate(metadata(true), locations.keySet(), Option.empty()));
    assertEquals(
        singletonList("Table 200 prli120_2"),
        server.requests(table.getBasePath(), "Table", "Lookup"));
  }

  @Test
  void aCommitThatTheJobHasNotSeenLeavesTheLookupToHudi() throws Exception {
    load("sec120_1", ".*");
    HoodieTableMetadata metadata = metadata(true);
    metadata.getAllPartitionPaths(); // This loads the timeline.
    // It started before every other commit, and completed after them.
    completeCommit("20200101000000000_20990101000000000.deltacommit");
    assertEquals(locations, locate(metadata, locations.keySet(), Option.empty()));
    assertEquals(
        singletonList("Table 412 sec120_1"), server.requests(table.getBasePath(), "Table"));
  }

  private void completeCommit(String name) throws IOException {
    Files.createFile(folder.resolve(".hoodie/timeline").resolve(name));
  }

  @Test
  void hudiTreatsTheTableAsNative() throws Exception {
    load("sec120_1", ".*");
    assertInstanceOf(KeyholeTableFormat.class, table.getTableFormat());
    assertEquals("native", table.getTableFormat().getName());
    assertInstanceOf(FileSystemBackedTableMetadata.class, metadata(false));
  }
}
