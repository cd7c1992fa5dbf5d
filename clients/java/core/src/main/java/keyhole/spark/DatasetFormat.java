package keyhole.spark;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.NoSuchElementException;
import keyhole.client.Response;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.mapreduce.Job;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.execution.datasources.FileFormat;
import org.apache.spark.sql.execution.datasources.OutputWriterFactory;
import org.apache.spark.sql.execution.datasources.PartitionedFile;
import org.apache.spark.sql.sources.Filter;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.SerializableConfiguration;
import org.apache.spark.util.TaskCompletionListener;
import scala.Function1;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.JavaConverters;
import scala.collection.Seq;
import scala.collection.immutable.Map;

/** Reads each of the {@link BucketFiles} with one request, which has the filters and columns. */
final class DatasetFormat implements FileFormat {
  private final CsvDataset dataset;

  DatasetFormat(CsvDataset dataset) {
    this.dataset = dataset;
  }

  @Override
  public Function1<PartitionedFile, Iterator<InternalRow>> buildReader(
      SparkSession spark,
      StructType all,
      StructType partitions,
      StructType columns,
      Seq<Filter> filters,
      Map<String, String> options,
      Configuration conf) {
    return new BucketReader(
        dataset,
        columns,
        Where.of(JavaConverters.seqAsJavaList(filters), all),
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .broadcast(new SerializableConfiguration(conf)));
  }

  @Override
  public Option<StructType> inferSchema(
      SparkSession spark, Map<String, String> options, Seq<FileStatus> files) {
    return Option.apply(dataset.schema);
  }

  @Override
  public OutputWriterFactory prepareWrite(
      SparkSession spark, Job job, Map<String, String> options, StructType schema) {
    throw new UnsupportedOperationException("keyhole only reads: write the files as csv");
  }

  @Override
  public String toString() {
    return "keyhole " + dataset.location;
  }

  private static final class BucketReader
      implements Function1<PartitionedFile, Iterator<InternalRow>>, Serializable {
    private static final long serialVersionUID = 1;

    private final CsvDataset dataset;
    private final StructType columns;
    private final String where;
    private final Broadcast<SerializableConfiguration> conf;

    BucketReader(
        CsvDataset dataset,
        StructType columns,
        String where,
        Broadcast<SerializableConfiguration> conf) {
      this.dataset = dataset;
      this.columns = columns;
      this.where = where;
      this.conf = conf;
    }

    @Override
    public Iterator<InternalRow> apply(PartitionedFile file) {
      int bucket = BucketFiles.bucketOf(file.toPath());
      try {
        Response answer = dataset.rows(bucket, columns.fieldNames(), where, conf.value().value());
        Rows rows = new Rows(answer, columns);
        TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> rows.close());
        return JavaConverters.asScalaIterator(rows);
      } catch (IOException e) {
        throw failure(e);
      }
    }
  }

  private static UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException("keyhole did not send every row: " + cause.getMessage(), cause);
  }

  /** JSON Lines in which each object has the same fields, in order. */
  private static final class Rows implements java.util.Iterator<InternalRow> {
    private static final JsonFactory JSON = new JsonFactory();

    private final JsonParser json;
    private final ColumnType[] types;
    private final String[] names;
    private boolean hasNext;

    Rows(Response answer, StructType columns) throws IOException {
      json = JSON.createParser(answer);
      names = columns.fieldNames();
      types =
          Arrays.stream(columns.fields())
              .map(column -> ColumnType.of(column.dataType()))
              .toArray(ColumnType[]::new);
      hasNext = json.nextToken() != null;
    }

    @Override
    public boolean hasNext() {
      return hasNext;
    }

    @Override
    public InternalRow next() {
      if (!hasNext) {
        throw new NoSuchElementException();
      }
      try {
        InternalRow row = readRow();
        hasNext = json.nextToken() != null;
        return row;
      } catch (IOException e) {
        throw failure(e);
      }
    }

    private InternalRow readRow() throws IOException {
      Object[] values = new Object[types.length];
      for (int i = 0; i < values.length; i++) {
        if (!names[i].equals(json.nextFieldName())) {
          throw new IOException("a row lacks the column " + names[i]);
        }
        values[i] = json.nextToken() == JsonToken.VALUE_NULL ? null : types[i].read(json);
      }
      if (json.nextToken() != JsonToken.END_OBJECT) {
        throw new IOException("a row has a column that was not asked for");
      }
      return new GenericInternalRow(values);
    }

    void close() {
      try {
        json.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
