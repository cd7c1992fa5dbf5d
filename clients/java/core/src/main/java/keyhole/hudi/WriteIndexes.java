package keyhole.hudi;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.hudi.common.data.HoodieData;
import org.apache.hudi.common.data.HoodieListData;
import org.apache.hudi.common.data.HoodiePairData;
import org.apache.hudi.common.engine.HoodieEngineContext;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.model.HoodieRecordGlobalLocation;
import org.apache.hudi.common.util.Either;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.Pair;
import org.apache.hudi.config.HoodieWriteConfig;
import org.apache.hudi.data.HoodieJavaPairRDD;
import org.apache.hudi.data.HoodieJavaRDD;
import org.apache.hudi.index.HoodieIndex;
import org.apache.hudi.index.SparkMetadataTableGlobalRecordLevelIndex;
import org.apache.hudi.index.SparkMetadataTableRecordLevelIndex;
import org.apache.hudi.metadata.HoodieTableMetadataUtil;
import org.apache.hudi.table.HoodieTable;
import scala.Tuple2;

/** Hudi's two record indexes for writers, with their lookups replaced. Needs Hudi 1.1 or later. */
@SuppressWarnings("rawtypes") // As Hudi declares HoodieTable in lookupRecords.
final class WriteIndexes {
  private WriteIndexes() {}

  /** Any other index is returned as it is. */
  static HoodieIndex<?, ?> replace(HoodieIndex<?, ?> stock, HoodieWriteConfig config) {
    if (stock instanceof SparkMetadataTableRecordLevelIndex) {
      return new Partitioned(config);
    }
    return stock instanceof SparkMetadataTableGlobalRecordLevelIndex ? new Global(config) : stock;
  }

  private static final class Global extends SparkMetadataTableGlobalRecordLevelIndex {
    private static final long serialVersionUID = 1;

    Global(HoodieWriteConfig config) {
      super(config);
    }

    @Override
    protected <R> HoodiePairData<String, HoodieRecordGlobalLocation> lookupRecords(
        HoodieData<HoodieRecord<R>> records,
        HoodieEngineContext context,
        HoodieTable table,
        Either<Integer, Map<String, Integer>> groups) {
      return new GroupLookup(table, Collections.singletonMap(null, groups.asLeft()), false)
          .locate(records);
    }
  }

  private static final class Partitioned extends SparkMetadataTableRecordLevelIndex {
    private static final long serialVersionUID = 1;

    Partitioned(HoodieWriteConfig config) {
      super(config);
    }

    @Override
    protected <R> HoodiePairData<String, HoodieRecordGlobalLocation> lookupRecords(
        HoodieData<HoodieRecord<R>> records,
        HoodieEngineContext context,
        HoodieTable table,
        Either<Integer, Map<String, Integer>> groups) {
      return new GroupLookup(table, groups.asRight(), true).locate(records);
    }
  }

  /**
   * Gives each file group of the index a task, as Hudi does. A task that must fall back then does
   * just the work that it would have done without keyhole.
   */
  private static final class GroupLookup implements Serializable {
    private static final long serialVersionUID = 1;

    private final HoodieTable<?, ?, ?, ?> table;
    private final RecordIndex index;
    private final boolean isPartitioned;

    // By partition, which is null for a global index.
    private final HashMap<String, Integer> groupCounts;
    private final HashMap<String, Integer> firstTasks = new HashMap<>();

    private final ArrayList<String> partitionOfTask = new ArrayList<>();

    GroupLookup(HoodieTable<?, ?, ?, ?> table, Map<String, Integer> groups, boolean isPartitioned) {
      this.table = table;
      this.index = new RecordIndex(table.getMetaClient());
      this.isPartitioned = isPartitioned;
      this.groupCounts = new HashMap<>(groups);
      groups.forEach(
          (partition, count) -> {
            firstTasks.put(partition, partitionOfTask.size());
            partitionOfTask.addAll(Collections.nCopies(count, partition));
          });
    }

    <R> HoodiePairData<String, HoodieRecordGlobalLocation> locate(
        HoodieData<HoodieRecord<R>> records) {
      return HoodieJavaPairRDD.of(
          HoodieJavaRDD.getJavaRDD(records)
              .filter(record -> groupCounts.containsKey(partitionOf(record)))
              .mapToPair(record -> new Tuple2<>(taskOf(record), record.getRecordKey()))
              .groupByKey(partitionOfTask.size())
              .flatMapToPair(task -> locateInGroup(partitionOfTask.get(task._1()), task._2())));
    }

    private String partitionOf(HoodieRecord<?> record) {
      return isPartitioned ? record.getPartitionPath() : null;
    }

    private int taskOf(HoodieRecord<?> record) {
      String partition = partitionOf(record);
      return firstTasks.get(partition)
          + HoodieTableMetadataUtil.mapRecordKeyToFileGroupIndex(
              record.getRecordKey(), groupCounts.get(partition));
    }

    private Iterator<Tuple2<String, HoodieRecordGlobalLocation>> locateInGroup(
        String partitionOrNull, Iterable<String> groupKeys) {
      Option<String> partition = Option.ofNullable(partitionOrNull);
      List<String> keys = new ArrayList<>();
      groupKeys.forEach(keys::add);
      Map<String, HoodieRecordGlobalLocation> locations = new HashMap<>();
      for (Pair<String, HoodieRecordGlobalLocation> found :
          index.locate(keys, partition).orElseGet(() -> lookInFiles(keys, partition))) {
        locations.put(found.getKey(), found.getValue());
      }
      return locations.entrySet().stream()
          .map(found -> new Tuple2<>(found.getKey(), found.getValue()))
          .iterator();
    }

    private List<Pair<String, HoodieRecordGlobalLocation>> lookInFiles(
        List<String> keys, Option<String> partition) {
      return Release.current()
          .orElseThrow(IllegalStateException::new)
          .metadataOf(table)
          .readRecordIndexLocationsWithKeys(HoodieListData.eager(keys), partition)
          .collectAsList();
    }
  }
}
