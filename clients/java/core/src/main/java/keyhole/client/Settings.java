package keyhole.client;

import com.amazonaws.auth.AWSCredentials;
import com.amazonaws.auth.AWSSessionCredentials;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URL;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.AWSCredentialProviderList;
import org.apache.hadoop.fs.s3a.S3AFileSystem;

/**
 * How to reach keyhole for one bucket. Everything comes from the S3A file system that the job uses
 * for that bucket, which has already applied {@code fs.s3a.bucket.NAME.*} to {@code fs.s3a.*}.
 */
public final class Settings {
  static final String PREFIX = "fs.s3a.keyhole.";

  private final S3AFileSystem fileSystem;
  private final Configuration conf;

  private Settings(S3AFileSystem fileSystem) {
    this.fileSystem = fileSystem;
    this.conf = fileSystem.getConf();
  }

  public static Settings of(Path path, Configuration conf) throws IOException {
    FileSystem fileSystem = path.getFileSystem(conf);
    if (!(fileSystem instanceof S3AFileSystem)) {
      throw new IOException(
          "keyhole needs S3A, and " + fileSystem.getUri() + " is another file system: use s3a://");
    }
    return new Settings((S3AFileSystem) fileSystem);
  }

  /** The scheme, host and port. */
  public URL endpoint() throws IOException {
    String given = conf.getTrimmed(PREFIX + "endpoint", conf.getTrimmed("fs.s3a.endpoint", ""));
    if (given.isEmpty()) {
      throw new IOException("neither fs.s3a.endpoint nor " + PREFIX + "endpoint is set");
    }
    boolean isSecure = conf.getBoolean("fs.s3a.connection.ssl.enabled", true);
    URL url = new URL(given.contains("://") ? given : (isSecure ? "https://" : "http://") + given);
    // The Host header leaves a default port out, so the signature must too.
    int port = url.getPort() == url.getDefaultPort() ? -1 : url.getPort();
    return new URL(url.getProtocol(), url.getHost(), port, "");
  }

  /** S3A's HTTP proxy, which does not apply to a separate endpoint. */
  Optional<Proxy> proxy() {
    String host = conf.getTrimmed("fs.s3a.proxy.host", "");
    if (host.isEmpty() || conf.get(PREFIX + "endpoint") != null) {
      return Optional.empty();
    }
    int port = conf.getInt("fs.s3a.proxy.port", 80);
    return Optional.of(new Proxy(Proxy.Type.HTTP, new InetSocketAddress(host, port)));
  }

  /** Empty for anonymous access. Temporary credentials expire, so ask for each request. */
  Optional<Credentials> credentials() throws IOException {
    String keyId = conf.getTrimmed(PREFIX + "access.key");
    if (keyId != null) {
      char[] secret = conf.getPassword(PREFIX + "secret.key");
      if (secret == null) {
        throw new IOException(PREFIX + "access.key is set, and " + PREFIX + "secret.key is not");
      }
      return Optional.of(new Credentials(keyId, new String(secret).trim(), null));
    }
    try (AWSCredentialProviderList providers = fileSystem.shareCredentials("keyhole")) {
      AWSCredentials found = providers.getCredentials();
      String token =
          found instanceof AWSSessionCredentials
              ? ((AWSSessionCredentials) found).getSessionToken()
              : null;
      return Optional.ofNullable(found.getAWSAccessKeyId())
          .map(id -> new Credentials(id, found.getAWSSecretKey(), token));
    }
  }

  /** The {@code gap} of lookups. Empty leaves it to the server. */
  public Optional<String> gap() {
    return Optional.of(conf.getTrimmed(PREFIX + "gap", "0")).filter(gap -> !gap.equals("server"));
  }

  /** A file is downloaded instead once the keys' bytes pass this share of its size. */
  public double downloadThreshold() {
    return conf.getDouble(PREFIX + "download.threshold", 0.1);
  }

  /** How long a lookup may stay silent before Hudi's own reader takes over. */
  public Duration lookupTimeout() {
    return duration("timeout", 30);
  }

  /** How long to leave keyhole alone after it has failed. */
  public Duration retryInterval() {
    return duration("retry.interval", 30);
  }

  /** How long S3A itself waits for a silent server. */
  public Duration storageTimeout() {
    return Duration.ofMillis(
        conf.getTimeDuration("fs.s3a.connection.timeout", 200_000, TimeUnit.MILLISECONDS));
  }

  private Duration duration(String name, long defaultSeconds) {
    return Duration.ofMillis(
        conf.getTimeDuration(
            PREFIX + name, defaultSeconds, TimeUnit.SECONDS, TimeUnit.MILLISECONDS));
  }
}
