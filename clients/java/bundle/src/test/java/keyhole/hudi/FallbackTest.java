package keyhole.hudi;

import static java.nio.charset.StandardCharsets.UTF_8;
import static keyhole.hudi.SampleFile.byKeys;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import keyhole.Server;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.storage.StoragePath;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Whatever the lookup endpoint does, the records are right and the log has one warning. */
class FallbackTest {
  private static Server storage;
  private static SampleFile sample;

  private final List<String> methods = new CopyOnWriteArrayList<>();
  private volatile HttpHandler health = exchange -> reply(exchange, 200, "ok");
  private volatile HttpHandler lookup;
  private HttpServer endpoint;
  private Warnings warnings;
  private Configuration conf;
  private StoragePath path;

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    storage = new Server(folder);
    sample = new SampleFile(folder, 300);
  }

  @AfterAll
  static void stop() {
    storage.close();
  }

  @BeforeEach
  void startEndpoint() throws IOException {
    endpoint = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    endpoint.createContext(
        "/",
        exchange -> {
          methods.add(exchange.getRequestMethod());
          (exchange.getRequestMethod().equals("GET") ? health : lookup).handle(exchange);
        });
    endpoint.start();
    warnings = new Warnings();
    path = sample.copyTo(storage, Server.newBucket());
    conf = storage.conf();
    conf.set("fs.s3a.keyhole.endpoint", "http://127.0.0.1:" + endpoint.getAddress().getPort());
    conf.set("fs.s3a.keyhole.retry.interval", "1h");
  }

  @AfterEach
  void stopEndpoint() {
    endpoint.stop(0);
    warnings.close();
  }

  private static void reply(HttpExchange exchange, int status, String body) throws IOException {
    reply(exchange, status, body.getBytes(UTF_8), 0);
  }

  private static void reply(HttpExchange exchange, int status, byte[] body, int missing)
      throws IOException {
    exchange.getResponseHeaders().set("x-keyhole-calls", "0");
    exchange.sendResponseHeaders(status, body.length + missing);
    exchange.getResponseBody().write(body);
    exchange.getResponseBody().close();
  }

  private static HttpHandler refusal(int status, String code) {
    String error = "<Error><Code>" + code + "</Code><Message>a &lt; b</Message></Error>";
    return exchange -> reply(exchange, status, error);
  }

  private void lookUp() throws IOException {
    List<String> keys = sample.everyNth(50);
    assertEquals(
        byKeys(sample.stockReader(), keys),
        byKeys(SampleFile.reader(SampleFile.connectorStorage(path, conf), path), keys));
  }

  private void assertFallsBackTwice(String requests, String warning) throws IOException {
    lookUp();
    lookUp();
    assertEquals(requests, String.join(" ", methods));
    assertEquals(1, warnings.messages.size(), warnings.messages.toString());
    assertTrue(warnings.messages.get(0).contains(warning), warnings.messages.get(0));
  }

  @Test
  void anotherServerIsNeverSentAPost() throws IOException {
    health = exchange -> exchange.sendResponseHeaders(200, -1);
    assertFallsBackTwice("GET", "is not keyhole");
  }

  @Test
  void down() throws IOException {
    endpoint.stop(0);
    assertFallsBackTwice("", "refused");
  }

  @Test
  void silent() throws IOException {
    conf.set("fs.s3a.keyhole.timeout", "300ms");
    health = exchange -> {};
    lookUp();
    assertTrue(warnings.messages.get(0).contains("timed out"), warnings.messages.toString());
  }

  @Test
  void overloaded() throws IOException {
    lookup = refusal(503, "SlowDown");
    assertFallsBackTwice("GET POST", "503 SlowDown: a < b");
  }

  @Test
  void aRefusedFileDoesNotStopOtherLookups() throws IOException {
    lookup = refusal(422, "UnsupportedFormat");
    assertFallsBackTwice("GET POST POST", "422 UnsupportedFormat");
  }

  @Test
  void anAnswerThatIsCutShort() throws IOException {
    lookup = exchange -> reply(exchange, 200, Files.readAllBytes(sample.file), 1);
    assertFallsBackTwice("GET POST", "the answer ended after");
  }

  @Test
  void anAnswerThatIsNoHFile() throws IOException {
    lookup = exchange -> reply(exchange, 200, "{}");
    lookUp();
    assertEquals(1, warnings.messages.size());
  }

  @Test
  void aBadSetting() throws IOException {
    conf.set("fs.s3a.keyhole.timeout", "soon");
    assertFallsBackTwice("", "soon");
  }

  @Test
  void wrongCredentials() throws IOException {
    conf.set("fs.s3a.keyhole.endpoint", storage.url);
    conf.set("fs.s3a.keyhole.access.key", Server.KEY_ID);
    conf.set("fs.s3a.keyhole.secret.key", "wrong");
    assertFallsBackTwice("", "SignatureDoesNotMatch");
  }

  @Test
  void keyholeIsTriedAgainLater() throws Exception {
    conf.set("fs.s3a.keyhole.retry.interval", "0s");
    lookup = refusal(503, "SlowDown");
    assertFallsBackTwice("GET POST GET POST", "SlowDown");
    Files.delete(storage.origin.resolve(path.toUri().getAuthority()).resolve(SampleFile.KEY));
    lookup = exchange -> reply(exchange, 200, Files.readAllBytes(sample.file), 0);
    lookUp();
  }
}
