package keyhole.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.Serializable;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import keyhole.client.KeyholeClient;
import keyhole.client.Refusal;
import keyhole.client.Request;
import keyhole.client.Response;
import keyhole.client.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * A dataset as it was when Spark loaded it. Every task reads those same files, with those types.
 */
final class CsvDataset implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int RETRIES = 5;

  final URI location;
  final StructType schema;
  final long size;
  final ArrayList<String> bucketColumns = new ArrayList<>();
  final int buckets;

  private final String header;
  private final String view;

  CsvDataset(Path path, Map<String, String> options, Configuration conf) throws IOException {
    location = path.toUri();
    header = options.get("header");
    if ("true".equalsIgnoreCase(header) || "false".equalsIgnoreCase(header)) {
      throw new IOException("keyhole finds the header itself; the option names one of its columns");
    }
    Request request = request("schema");
    if (options.containsKey("types")) {
      request = request.with("types", options.get("types"));
    }
    JsonNode answer;
    try (Response response = send(request, conf)) {
      answer = new ObjectMapper().readTree(response);
    }
    StructType columns = new StructType();
    for (JsonNode column : answer.required("columns")) {
      ColumnType type = ColumnType.named(column.required("type").asText());
      columns = columns.add(column.required("name").asText(), type.spark);
    }
    schema = columns;
    size = answer.required("size").asLong();
    view = answer.required("view").asText();
    JsonNode projection = chooseProjection(answer.path("projections"), options.get("on"));
    projection.path("on").forEach(name -> bucketColumns.add(name.asText()));
    buckets = projection.path("buckets").asInt(1);
  }

  /** The first bucketed projection, or the one on the given columns. It may be a missing node. */
  private static JsonNode chooseProjection(JsonNode projections, String wanted) {
    for (JsonNode projection : projections) {
      List<String> on = new ArrayList<>();
      projection.path("on").forEach(name -> on.add(name.asText()));
      boolean isWanted = wanted == null || wanted.equalsIgnoreCase(String.join(",", on));
      if (!on.isEmpty() && isWanted) {
        return projection;
      }
    }
    return projections.path(projections.size());
  }

  boolean isBucketed() {
    return !bucketColumns.isEmpty();
  }

  /** JSON Lines of one bucket. Without a projection there is one, with every row. */
  Response rows(int bucket, String[] columns, String where, Configuration conf) throws IOException {
    Request request =
        request("rows")
            .with("view", view)
            .with("columns", csvRow(Arrays.stream(columns)))
            .with("types", csvRow(Arrays.stream(schema.fields()).map(CsvDataset::declaration)));
    if (!where.isEmpty()) {
      request = request.with("where", where);
    }
    if (isBucketed()) {
      request =
          request
              .with("on", csvRow(bucketColumns.stream()))
              .with("buckets", buckets)
              .with("bucket", bucket)
              .with("sorted", false);
    }
    return send(request, conf);
  }

  private static String declaration(StructField column) {
    return column.name() + ":" + ColumnType.of(column.dataType()).keyholeName();
  }

  private static String csvRow(Stream<String> items) {
    return items
        .map(item -> '"' + item.replace("\"", "\"\"") + '"')
        .collect(Collectors.joining(","));
  }

  private Request request(String verb) {
    Request request = Request.about(location).with("dataset", verb);
    return header == null ? request : request.with("header", header);
  }

  /** Waits out an overloaded keyhole. Any other failure is left to Spark's retry of the task. */
  private Response send(Request request, Configuration conf) throws IOException {
    Settings settings = Settings.of(new Path(location), conf);
    KeyholeClient client = new KeyholeClient(settings, settings.storageTimeout());
    for (int attempt = 0; ; attempt++) {
      try {
        return client.send(request);
      } catch (Refusal refusal) {
        if (!refusal.isAboutTheServer() || attempt == RETRIES) {
          throw refusal;
        }
        sleep(ThreadLocalRandom.current().nextLong(100, 200) << attempt);
      }
    }
  }

  private static void sleep(long milliseconds) throws InterruptedIOException {
    try {
      Thread.sleep(milliseconds);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while keyhole was busy");
    }
  }
}
