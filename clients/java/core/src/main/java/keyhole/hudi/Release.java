package keyhole.hudi;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Optional;
import java.util.Properties;
import org.apache.hadoop.fs.audit.CommonAuditContext;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.metadata.HoodieTableMetadata;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.table.HoodieTable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What differs between the Hudi releases that this jar supports. */
abstract class Release {
  private static final Logger LOG = LoggerFactory.getLogger(Release.class);
  private static final String VERSION_FILE =
      "/META-INF/maven/org.apache.hudi/hudi-common/pom.properties";
  private static final Optional<Release> CURRENT = named(hudiVersion());

  /** Empty if the job's Hudi is not supported. The jar then does nothing. */
  static Optional<Release> current() {
    return CURRENT;
  }

  abstract KeyholeReader reader(MetadataFile file, HoodieAvroHFileReaderImplBase stock);

  /** Whether a whole record index lookup can be replaced. */
  abstract boolean hasTableLookups();

  /** Only for a release that has table lookups. */
  abstract HoodieTableMetadata metadataOf(HoodieTable<?, ?, ?, ?> table);

  static Optional<Release> named(String version) {
    try {
      // The first is missing outside Spark, and the second in a Hadoop before 3.3.2.
      Class.forName(KeyholeIoFactory.class.getName());
      Class.forName(CommonAuditContext.class.getName());
      if (version.matches("(0\\.15|1\\.0|1\\.1)\\..*")) {
        requireComplete(AvroSchemaReader.class);
        return Optional.of(new Before12(version.startsWith("1.1.")));
      }
      if (version.startsWith("1.2.")) {
        // These are compiled against that release, after this module.
        requireComplete(Class.forName("keyhole.hudi.HoodieSchemaReader"));
        Class<?> release = Class.forName("keyhole.hudi.Release12");
        return Optional.of((Release) release.getDeclaredConstructor().newInstance());
      }
      LOG.warn("keyhole supports Hudi 0.15 to 1.2, not {}: using Hudi's own reader", version);
    } catch (ReflectiveOperationException | LinkageError e) {
      LOG.warn("keyhole does not fit this build of Hudi {}: using Hudi's own reader", version, e);
    }
    return Optional.empty();
  }

  /** A vendor's build may have added methods, which would otherwise fail in the middle of a job. */
  private static void requireComplete(Class<?> reader) {
    Arrays.stream(reader.getMethods())
        .filter(method -> Modifier.isAbstract(method.getModifiers()))
        .findAny()
        .ifPresent(
            method -> {
              throw new AbstractMethodError(method.toString());
            });
  }

  private static String hudiVersion() {
    Properties properties = new Properties();
    try (InputStream file = HoodieStorage.class.getResourceAsStream(VERSION_FILE)) {
      if (file != null) {
        properties.load(file);
      }
    } catch (IOException e) {
      LOG.debug("Cannot read {}", VERSION_FILE, e);
    }
    return properties.getProperty("version", "one without a version");
  }

  private static final class Before12 extends Release {
    private final boolean hasTableLookups;

    Before12(boolean hasTableLookups) {
      this.hasTableLookups = hasTableLookups;
    }

    @Override
    KeyholeReader reader(MetadataFile file, HoodieAvroHFileReaderImplBase stock) {
      return new AvroSchemaReader(file, stock);
    }

    @Override
    boolean hasTableLookups() {
      return hasTableLookups;
    }

    @Override
    HoodieTableMetadata metadataOf(HoodieTable<?, ?, ?, ?> table) {
      return table.getMetadataTable();
    }
  }
}
