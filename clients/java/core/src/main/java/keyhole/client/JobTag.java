package keyhole.client;

import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.audit.AuditConstants;
import org.apache.hadoop.fs.audit.CommonAuditContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.SparkSession;
import scala.Option;

/** The name under which keyhole's ledger files the requests of the running Spark job. */
public final class JobTag {
  private static final String JOB_TAGS = "spark.job.tags";

  /** Spark tags jobs for its own purposes too, with a new text each time. */
  private static final String INTERNAL_TAG = "(broadcast exchange|SparkConnect_).*";

  private JobTag() {}

  /** The tags from {@code SparkContext.addJobTag}, or else the application's name. */
  public static Optional<String> current() {
    String tags =
        Arrays.stream(Optional.ofNullable(localProperty(JOB_TAGS)).orElse("").split(","))
            .filter(tag -> !tag.matches(INTERNAL_TAG))
            .sorted()
            .collect(Collectors.joining(","));
    return tags.isEmpty() ? applicationName() : Optional.of(safe(tags));
  }

  /**
   * Has S3A put the tag on its own requests too, as the job id of its audit header. That is the
   * current tag on this thread, and the application's name on threads that never call this.
   */
  public static void shareWithS3a() {
    Optional<String> name = applicationName();
    if (!name.isPresent()) {
      return;
    }
    CommonAuditContext.setGlobalContextEntry(AuditConstants.PARAM_JOB_ID, name.get());
    CommonAuditContext context = CommonAuditContext.currentAuditContext();
    if (!context.containsKey(AuditConstants.PARAM_JOB_ID)) {
      context.put(AuditConstants.PARAM_JOB_ID, () -> current().orElse(name.get()));
    }
  }

  private static String localProperty(String name) {
    TaskContext task = TaskContext.get();
    if (task != null) {
      return task.getLocalProperty(name);
    }
    Option<SparkSession> session = SparkSession.getDefaultSession();
    return session.isDefined() ? session.get().sparkContext().getLocalProperty(name) : null;
  }

  private static Optional<String> applicationName() {
    return Optional.ofNullable(SparkEnv.get())
        .map(spark -> spark.conf().get("spark.app.name", null))
        .map(JobTag::safe);
  }

  /** The tag travels in a header and in a URL's query, and must read the same from both. */
  static String safe(String tag) {
    String plain = tag.replaceAll("[^A-Za-z0-9.,_-]", "_");
    return plain.substring(0, Math.min(plain.length(), 100));
  }
}
