package keyhole.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.catalog.BucketSpec;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.sources.RelationProvider;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.collection.JavaConverters;

/**
 * {@code spark.read.format("keyhole")}: a CSV dataset, read through keyhole.
 *
 * <p>It presents the dataset as a bucketed file table, with one made-up file for each bucket. That
 * is the only source for which Spark 3.5 knows a hash partitioning over several columns, and
 * Spark's own planner then decides when a shuffle can be left out.
 */
public final class KeyholeSource implements RelationProvider, DataSourceRegister {
  @Override
  public String shortName() {
    return "keyhole";
  }

  @Override
  public BaseRelation createRelation(
      SQLContext context, scala.collection.immutable.Map<String, String> options) {
    SparkSession spark = context.sparkSession();
    CsvDataset dataset =
        open(JavaConverters.mapAsJavaMap(options), spark.sessionState().newHadoopConf());
    return new HadoopFsRelation(
        new BucketFiles(dataset),
        new StructType(),
        dataset.schema,
        bucketing(dataset),
        new DatasetFormat(dataset),
        options,
        spark);
  }

  private static CsvDataset open(Map<String, String> options, Configuration conf) {
    String path = options.get("path");
    if (path == null) {
      throw new IllegalArgumentException(
          "keyhole reads one dataset: load(\"s3a://BUCKET/PREFIX\")");
    }
    try {
      return new CsvDataset(new Path(path), options, conf);
    } catch (IOException e) {
      throw new UncheckedIOException("keyhole cannot open " + path + ": " + e.getMessage(), e);
    }
  }

  /** Spark ignores the order within a bucket by default, so none is promised or asked for. */
  private static Option<BucketSpec> bucketing(CsvDataset dataset) {
    if (!dataset.isBucketed()) {
      return Option.empty();
    }
    return Option.apply(
        new BucketSpec(dataset.buckets, Scala.seq(dataset.bucketColumns), Scala.seq()));
  }
}
