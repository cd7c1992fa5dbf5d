package keyhole.hudi;

import java.util.Properties;
import org.apache.hudi.common.HoodieTableFormat;
import org.apache.hudi.common.NativeTableFormat;
import org.apache.hudi.common.table.timeline.TimelineFactory;
import org.apache.hudi.common.table.timeline.versioning.TimelineLayoutVersion;
import org.apache.hudi.metadata.TableMetadataFactory;

/**
 * What Hudi finds for a table that stores {@code hoodie.table.format=keyhole}: its native format,
 * but with record index lookups sent to keyhole.
 */
public final class KeyholeTableFormat implements HoodieTableFormat {
  private static final long serialVersionUID = 1;

  /** Null until Hudi has chosen this format for a table. */
  private NativeTableFormat stock;

  /**
   * Hudi finds the format by this name, and then calls {@link #init}. From then on the name must be
   * the native one: under any other, Hudi archives commits without waiting for the metadata table's
   * compaction, and rolls back differently.
   */
  @Override
  public String getName() {
    return stock == null ? "keyhole" : stock.getName();
  }

  @Override
  public void init(Properties table) {
    Object layout =
        table.getOrDefault("hoodie.timeline.layout.version", TimelineLayoutVersion.CURR_VERSION);
    stock = new NativeTableFormat(new TimelineLayoutVersion(Integer.valueOf(layout.toString())));
  }

  @Override
  public TimelineFactory getTimelineFactory() {
    return stock.getTimelineFactory();
  }

  @Override
  public TableMetadataFactory getMetadataFactory() {
    return Release.current().isPresent()
        ? KeyholeTableMetadata.factory(stock.getMetadataFactory())
        : stock.getMetadataFactory();
  }
}
