package keyhole.hudi;

import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import keyhole.client.KeyholeClient;
import keyhole.client.Refusal;
import keyhole.client.Settings;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hudi.storage.StorageConfiguration;
import org.apache.hudi.storage.StoragePath;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one way to keyhole for a Hudi job, and the place where every failure becomes a fallback. What
 * it learns about an endpoint is shared by all threads of the JVM.
 */
final class Lookups {
  private static final Logger LOG = LoggerFactory.getLogger(Lookups.class);
  private static final ConcurrentMap<String, Endpoint> ENDPOINTS = new ConcurrentHashMap<>();
  private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

  /** Work that needs keyhole. It returns empty if Hudi's own way is the better one. */
  interface Attempt<T> {
    Optional<T> run(KeyholeClient client, Settings settings) throws IOException;
  }

  private Lookups() {}

  static boolean isOnS3(StoragePath path) {
    String scheme = path.toUri().getScheme();
    return scheme != null && scheme.startsWith("s3");
  }

  /** Empty if the caller must use Hudi's own reader. It never throws. */
  static <T> Optional<T> attempt(StoragePath path, StorageConfiguration<?> conf, Attempt<T> work) {
    try {
      Settings settings = Settings.of(new Path(path.toUri()), conf.unwrapAs(Configuration.class));
      KeyholeClient client = new KeyholeClient(settings, settings.lookupTimeout());
      return ENDPOINTS
          .computeIfAbsent(client.endpoint(), Endpoint::new)
          .attempt(client, settings, work);
    } catch (IOException | RuntimeException | LinkageError e) {
      warnOnce(e.getClass().getName(), "Cannot ask keyhole about " + path + ": " + e);
      return Optional.empty();
    }
  }

  private static void warnOnce(String kind, String message) {
    if (WARNED.add(kind)) {
      LOG.warn("{}. Using Hudi's own reader. Further such cases are logged at DEBUG.", message);
    } else {
      LOG.debug(message);
    }
  }

  private static final class Endpoint {
    private final String url;
    private boolean isHealthy;
    private long nextCheck = System.nanoTime();

    Endpoint(String url) {
      this.url = url;
    }

    <T> Optional<T> attempt(KeyholeClient client, Settings settings, Attempt<T> work) {
      if (!isReady(client, settings.retryInterval())) {
        return Optional.empty();
      }
      try {
        return work.run(client, settings);
      } catch (Refusal refusal) {
        if (refusal.isAboutTheServer()) {
          pause(settings.retryInterval(), refusal);
        } else {
          warnOnce(url + refusal.code(), url + " refused a lookup: " + refusal.getMessage());
        }
      } catch (IOException e) {
        pause(settings.retryInterval(), e);
      }
      return Optional.empty();
    }

    /** One thread makes the health check, and the others wait for its result. */
    private synchronized boolean isReady(KeyholeClient client, Duration retryInterval) {
      if (!isHealthy && System.nanoTime() - nextCheck >= 0) {
        try {
          client.checkHealth();
          isHealthy = true;
          LOG.info("Sending Hudi's metadata lookups to keyhole at {}", url);
        } catch (IOException e) {
          pause(retryInterval, e);
        }
      }
      return isHealthy;
    }

    private synchronized void pause(Duration interval, IOException cause) {
      isHealthy = false;
      nextCheck = System.nanoTime() + interval.toNanos();
      String retry = "; it is tried again every " + interval.toMillis() / 1000.0 + " s";
      warnOnce(url, url + " takes no lookups (" + cause.getMessage() + ")" + retry);
    }
  }
}
