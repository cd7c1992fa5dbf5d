package keyhole.spark;

import java.util.Collections;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.execution.datasources.FileIndex;
import org.apache.spark.sql.execution.datasources.PartitionDirectory;
import org.apache.spark.sql.types.StructType;
import scala.collection.Seq;

/** One made-up file for each bucket. Spark takes a file's bucket from the end of its name. */
final class BucketFiles implements FileIndex {
  private static final String NAME = "bucket_";

  private final CsvDataset dataset;

  BucketFiles(CsvDataset dataset) {
    this.dataset = dataset;
  }

  static int bucketOf(Path file) {
    return Integer.parseInt(file.getName().substring(NAME.length()));
  }

  @Override
  public Seq<PartitionDirectory> listFiles(Seq<Expression> partitions, Seq<Expression> filters) {
    FileStatus[] files = new FileStatus[dataset.buckets];
    long size = Math.max(dataset.size / files.length, 1); // Spark skips an empty file.
    for (int bucket = 0; bucket < files.length; bucket++) {
      Path path = new Path(new Path(dataset.location), NAME + bucket);
      files[bucket] = new FileStatus(size, false, 1, size, 0, path);
    }
    return Scala.seq(
        Collections.singletonList(PartitionDirectory.apply(InternalRow.empty(), files)));
  }

  /**
   * None, which makes Spark refuse to write. Given the dataset's path, INSERT OVERWRITE would
   * delete the files there before it found out that the format cannot write.
   */
  @Override
  public Seq<Path> rootPaths() {
    return Scala.seq();
  }

  @Override
  public String[] inputFiles() {
    return new String[0];
  }

  /** The files are fixed when the dataset is loaded. */
  @Override
  public void refresh() {}

  @Override
  public long sizeInBytes() {
    return dataset.size;
  }

  @Override
  public StructType partitionSchema() {
    return new StructType();
  }
}
