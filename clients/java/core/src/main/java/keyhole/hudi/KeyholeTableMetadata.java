package keyhole.hudi;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.hudi.common.config.HoodieMetadataConfig;
import org.apache.hudi.common.data.HoodieData;
import org.apache.hudi.common.data.HoodieListData;
import org.apache.hudi.common.data.HoodieListPairData;
import org.apache.hudi.common.data.HoodiePairData;
import org.apache.hudi.common.engine.HoodieEngineContext;
import org.apache.hudi.common.model.HoodieRecordGlobalLocation;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.Pair;
import org.apache.hudi.index.record.HoodieRecordIndex;
import org.apache.hudi.metadata.HoodieBackedTableMetadata;
import org.apache.hudi.metadata.HoodieTableMetadata;
import org.apache.hudi.metadata.MetadataPartitionType;
import org.apache.hudi.metadata.TableMetadataFactory;
import org.apache.hudi.storage.HoodieStorage;

/** Hudi's reader of the metadata table, but for lookups in the record index. */
final class KeyholeTableMetadata extends HoodieBackedTableMetadata {
  private static final long serialVersionUID = 1;

  private KeyholeTableMetadata(
      HoodieEngineContext context,
      HoodieStorage storage,
      HoodieMetadataConfig config,
      String table,
      boolean reuse) {
    super(context, storage, config, table, reuse);
  }

  /** Leaves a disabled or missing metadata table to {@code stock}, which then lists files. */
  static TableMetadataFactory factory(TableMetadataFactory stock) {
    return new TableMetadataFactory() {
      @Override
      public HoodieTableMetadata create(
          HoodieEngineContext context,
          HoodieStorage storage,
          HoodieMetadataConfig config,
          String table,
          boolean reuse) {
        if (config.isEnabled()) {
          KeyholeTableMetadata metadata =
              new KeyholeTableMetadata(context, storage, config, table, reuse);
          if (metadata.isMetadataTableInitialized) {
            return metadata;
          }
        }
        return stock.create(context, storage, config, table, reuse);
      }
    };
  }

  @Override
  public HoodiePairData<String, HoodieRecordGlobalLocation> readRecordIndexLocationsWithKeys(
      HoodieData<String> keys, Option<String> partition) {
    RecordIndex index = new RecordIndex(dataMetaClient);
    if (!isValid(partition) || !index.isReachable()) {
      return super.readRecordIndexLocationsWithKeys(keys, partition);
    }
    if (keys instanceof HoodieListData) {
      List<String> list = keys.collectAsList();
      return index
          .locate(list, partition)
          .<HoodiePairData<String, HoodieRecordGlobalLocation>>map(HoodieListPairData::eager)
          .orElseGet(() -> lookInFiles(list, partition));
    }
    return keys.mapPartitions(some -> locateInTask(index, some, partition), false)
        .mapToPair(location -> location);
  }

  @Override
  public HoodieData<HoodieRecordGlobalLocation> readRecordIndexLocations(HoodieData<String> keys) {
    return readRecordIndexLocationsWithKeys(keys, Option.empty()).values();
  }

  /**
   * Hudi throws if there is no record index, or if a partitioned one is asked without a partition.
   * A query then prunes nothing, and that must stay so: it could not tell equal keys apart.
   */
  private boolean isValid(Option<String> partition) {
    MetadataPartitionType type = MetadataPartitionType.RECORD_INDEX;
    boolean isPartitioned =
        dataMetaClient
            .getIndexForMetadataPartition(type.getPartitionPath())
            .map(HoodieRecordIndex::isPartitioned)
            .orElse(false);
    return dataMetaClient.getTableConfig().isMetadataPartitionAvailable(type)
        && isPartitioned == partition.isPresent();
  }

  private Iterator<Pair<String, HoodieRecordGlobalLocation>> locateInTask(
      RecordIndex index, Iterator<String> keys, Option<String> partition) {
    List<String> list = new ArrayList<>();
    keys.forEachRemaining(list::add);
    if (list.isEmpty()) {
      return Collections.emptyIterator();
    }
    return index
        .locate(list, partition)
        .orElseGet(() -> lookInFiles(list, partition).collectAsList())
        .iterator();
  }

  private HoodiePairData<String, HoodieRecordGlobalLocation> lookInFiles(
      List<String> keys, Option<String> partition) {
    return super.readRecordIndexLocationsWithKeys(HoodieListData.eager(keys), partition);
  }
}
