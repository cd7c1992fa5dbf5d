package keyhole;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hudi.storage.StoragePath;

/** A real keyhole on loopback, with a clients file and a ledger, over a folder. */
public final class Server implements AutoCloseable {
  public static final String KEY_ID = "spark";
  public static final String SECRET = "secret-for-tests";
  private static final Path ROOT = Paths.get(System.getProperty("project.root"));

  public final Path origin;
  public final String url;
  private final Path ledger;
  private final Process process;

  public Server(Path folder, String... flags) throws Exception {
    origin = Files.createDirectories(folder.resolve("origin"));
    ledger = folder.resolve("ledger.jsonl");
    String client = "[job]\naws_access_key_id = %s\naws_secret_access_key = %s\nallow = *\n";
    Path clients = folder.resolve("clients.ini");
    Files.write(clients, String.format(client, KEY_ID, SECRET).getBytes(UTF_8));
    Path log = folder.resolve("log");
    ProcessBuilder command =
        command(
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--threads",
            1,
            "--origin",
            origin,
            "--clients",
            clients);
    command.command().addAll(Arrays.asList("--ledger", ledger.toString()));
    command.command().addAll(Arrays.asList(flags));
    process = command.redirectErrorStream(true).redirectOutput(log.toFile()).start();
    Pattern listening = Pattern.compile("listening on (https?://[\\d.]+:\\d+)\\D");
    url =
        waitFor(
            () -> {
              String said = new String(Files.readAllBytes(log), UTF_8);
              assertTrue(process.isAlive(), said);
              Matcher address = listening.matcher(said);
              return address.find() ? address.group(1) : null;
            });
  }

  private static ProcessBuilder command(Object... arguments) {
    List<String> command = new ArrayList<>();
    String binary = System.getenv().getOrDefault("KEYHOLE_BINARY", "build/keyhole");
    command.add(ROOT.resolve(binary).toString());
    Arrays.stream(arguments).map(Object::toString).forEach(command::add);
    return new ProcessBuilder(command);
  }

  /** Runs one of keyhole's commands. */
  public static void run(Object... arguments) throws Exception {
    assertEquals(0, command(arguments).start().waitFor(), Arrays.toString(arguments));
  }

  /** A real file. Its absence skips the test, or fails it in CI. */
  public static Path realFile(String name) {
    String folder = System.getenv().getOrDefault("KEYHOLE_TEST_DATA", "../shared/data");
    Path file = ROOT.resolve(folder).resolve(name);
    assumeTrue(Files.exists(file) || System.getenv("CI") != null, "no " + file);
    return file;
  }

  /** Unpacks a table that Spark wrote to {@code bucket/name}. */
  public Path addTable(String bucket, String name) throws IOException {
    Path zip = realFile("spark-written/" + name + ".zip");
    FileUtil.unZip(zip.toFile(), origin.resolve(bucket).toFile());
    return origin.resolve(bucket).resolve(name);
  }

  /** S3A's settings. Hadoop keeps one file system a bucket, so other settings need another name. */
  public Configuration conf() {
    Configuration conf = new Configuration();
    conf.set("fs.s3a.endpoint", url);
    conf.set("fs.s3a.endpoint.region", "us-east-1");
    conf.set("fs.s3a.path.style.access", "true");
    conf.set(
        "fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider");
    conf.set("fs.s3a.access.key", KEY_ID);
    conf.set("fs.s3a.secret.key", SECRET);
    return conf;
  }

  public static String newBucket() {
    return "b" + UUID.randomUUID().toString().substring(0, 8);
  }

  /** The requests for a path's bucket that have one of these ops, as "op status key". */
  public List<String> requests(StoragePath path, String... ops) throws Exception {
    // The ledger is written in the background. A refused request marks how far to wait for it.
    String mark = UUID.randomUUID().toString();
    ((HttpURLConnection) new URL(url + "/mark/" + mark).openConnection()).getResponseCode();
    List<String> lines =
        waitFor(
            () -> {
              String text = new String(Files.readAllBytes(ledger), UTF_8);
              return text.contains(mark) && text.endsWith("\n")
                  ? Arrays.asList(text.split("\n"))
                  : null;
            });
    List<JsonNode> records = new ArrayList<>();
    for (String line : lines) {
      records.add(new ObjectMapper().readTree(line));
    }
    return records.stream()
        .filter(record -> record.path("bucket").asText().equals(path.toUri().getAuthority()))
        .filter(record -> Arrays.asList(ops).contains(record.get("op").asText()))
        .map(r -> r.get("op").asText() + " " + r.get("status") + " " + r.path("key").asText())
        .collect(Collectors.toList());
  }

  /** Polls until the result is not null. */
  public static <T> T waitFor(Callable<T> result) throws Exception {
    for (int tries = 0; tries < 6000; tries++) {
      T value = result.call();
      if (value != null) {
        return value;
      }
      Thread.sleep(10);
    }
    throw new AssertionError("waited a minute");
  }

  @Override
  public void close() {
    process.destroy();
    try {
      assertEquals(0, process.waitFor());
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
