package keyhole.client;

import java.io.IOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;

/** Signs and sends requests. Any thread may use it. The JDK pools the connections. */
public final class KeyholeClient {
  private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(5);
  private static final String REGION = "us-east-1"; // keyhole accepts a signature for any.

  /** keyhole puts this on every response, and no other server does. */
  private static final String KEYHOLE_HEADER = "x-keyhole-calls";

  private final Settings settings;
  private final URL endpoint;
  private final Duration timeout;

  /** {@code timeout} is the longest that an answer may stay silent. */
  public KeyholeClient(Settings settings, Duration timeout) throws IOException {
    this.settings = settings;
    this.endpoint = settings.endpoint();
    this.timeout = timeout;
  }

  public String endpoint() {
    return endpoint.toString();
  }

  /**
   * Fails unless the endpoint is a keyhole that takes requests. Ask before a POST, which another S3
   * server could take for a write.
   */
  public void checkHealth() throws IOException {
    HttpURLConnection connection = open(Request.at("/_keyhole/health"));
    try (Response response = receive(connection)) {
      response.readAll(64 * 1024);
    }
  }

  /** Throws a {@link Refusal} for any answer of keyhole's but 200. */
  public Response send(Request request) throws IOException {
    HttpURLConnection connection = open(request);
    Optional<Credentials> credentials = settings.credentials();
    if (credentials.isPresent()) {
      credentials
          .get()
          .sign(request, endpoint.getAuthority(), REGION, Instant.now())
          .forEach(connection::setRequestProperty);
    }
    if (request.body() != null) {
      connection.setRequestProperty("content-type", "application/json");
      connection.setDoOutput(true);
      // The JDK buffers the body, and so can resend it if a pooled connection has gone stale.
      try (OutputStream body = connection.getOutputStream()) {
        body.write(request.body());
      }
    }
    return receive(connection);
  }

  private HttpURLConnection open(Request request) throws IOException {
    String query = request.encodedQuery();
    URL url = new URL(endpoint + request.encodedPath() + (query.isEmpty() ? "" : "?" + query));
    Optional<Proxy> proxy = settings.proxy();
    HttpURLConnection connection =
        (HttpURLConnection)
            (proxy.isPresent() ? url.openConnection(proxy.get()) : url.openConnection());
    connection.setRequestMethod(request.method());
    connection.setInstanceFollowRedirects(false);
    connection.setUseCaches(false);
    connection.setConnectTimeout((int) Math.min(CONNECT_TIMEOUT.toMillis(), timeout.toMillis()));
    connection.setReadTimeout(Math.toIntExact(timeout.toMillis()));
    connection.setRequestProperty("accept", "*/*");
    connection.setRequestProperty("user-agent", "keyhole-java");
    JobTag.current().ifPresent(tag -> connection.setRequestProperty("x-keyhole-tag", tag));
    return connection;
  }

  private static Response receive(HttpURLConnection connection) throws IOException {
    int status = connection.getResponseCode();
    if (connection.getHeaderField(KEYHOLE_HEADER) == null && status < 500) {
      connection.disconnect();
      throw new IOException("it answered " + status + ", and is not keyhole");
    }
    if (status != HttpURLConnection.HTTP_OK) {
      throw Refusal.from(connection);
    }
    return new Response(connection);
  }
}
