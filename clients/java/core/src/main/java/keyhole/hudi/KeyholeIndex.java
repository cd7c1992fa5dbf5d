package keyhole.hudi;

import java.util.Collections;
import org.apache.hudi.client.WriteStatus;
import org.apache.hudi.common.data.HoodieData;
import org.apache.hudi.common.engine.HoodieEngineContext;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.model.WriteOperationType;
import org.apache.hudi.config.HoodieWriteConfig;
import org.apache.hudi.index.HoodieIndex;
import org.apache.hudi.index.SparkHoodieIndexFactory;
import org.apache.hudi.table.HoodieTable;

/**
 * The value of {@code hoodie.index.class}. It acts as the index that {@code hoodie.index.type}
 * names. If that is a record index, and Hudi is 1.1 or later, its lookups go to keyhole.
 */
@SuppressWarnings("rawtypes") // As Hudi declares HoodieTable in these methods.
public final class KeyholeIndex extends HoodieIndex<Object, Object> {
  private static final long serialVersionUID = 1;

  private final HoodieIndex<?, ?> index;

  public KeyholeIndex(HoodieWriteConfig config) {
    super(config);
    HoodieWriteConfig byType =
        HoodieWriteConfig.newBuilder()
            .withProps(config.getProps())
            .withProps(Collections.singletonMap("hoodie.index.class", ""))
            .build();
    HoodieIndex<?, ?> stock = SparkHoodieIndexFactory.createIndex(byType);
    boolean canReplace = Release.current().filter(Release::hasTableLookups).isPresent();
    index = canReplace ? WriteIndexes.replace(stock, byType) : stock;
  }

  @Override
  public <R> HoodieData<HoodieRecord<R>> tagLocation(
      HoodieData<HoodieRecord<R>> records, HoodieEngineContext context, HoodieTable table) {
    return index.tagLocation(records, context, table);
  }

  @Override
  public HoodieData<WriteStatus> updateLocation(
      HoodieData<WriteStatus> statuses, HoodieEngineContext context, HoodieTable table) {
    return index.updateLocation(statuses, context, table);
  }

  @Override
  public HoodieData<WriteStatus> updateLocation(
      HoodieData<WriteStatus> statuses,
      HoodieEngineContext context,
      HoodieTable table,
      String instant) {
    return index.updateLocation(statuses, context, table, instant);
  }

  @Override
  public boolean rollbackCommit(String instant) {
    return index.rollbackCommit(instant);
  }

  @Override
  public boolean isGlobal() {
    return index.isGlobal();
  }

  @Override
  public boolean canIndexLogFiles() {
    return index.canIndexLogFiles();
  }

  @Override
  public boolean isImplicitWithStorage() {
    return index.isImplicitWithStorage();
  }

  @Override
  public boolean requiresTagging(WriteOperationType operation) {
    return index.requiresTagging(operation);
  }

  @Override
  public void close() {
    index.close();
  }
}
