package keyhole.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.time.Instant;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import keyhole.Server;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ClientTest {
  private static Settings settings(String bucket, Configuration conf) throws IOException {
    return Settings.of(new org.apache.hadoop.fs.Path("s3a://" + bucket + "/"), conf);
  }

  /** "Get Bucket (List Objects)" in the Amazon S3 API Reference. Nothing is sent. */
  @Test
  void signsAsInAmazonsExample() {
    Credentials example =
        new Credentials("AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", null);
    String authorization =
        example
            .sign(
                Request.at("/").with("prefix", "J").with("max-keys", 2),
                "examplebucket.s3.amazonaws.com",
                "us-east-1",
                Instant.parse("2013-05-24T00:00:00Z"))
            .get("authorization");
    assertTrue(
        authorization.endsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"),
        authorization);
  }

  @Test
  void aTagCannotBreakAHeaderOrAQuery() {
    assertEquals("nightly_load__a_b_", JobTag.safe("nightly load\r\na&b="));
  }

  @Test
  void takesTlsAndTemporaryCredentialsFromS3a(@TempDir Path folder) throws Exception {
    String certificate = folder.resolve("cert.pem").toString();
    String key = folder.resolve("key.pem").toString();
    String openssl =
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=keyhole "
            + "-addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem";
    assertEquals(
        0, new ProcessBuilder(openssl.split(" ")).directory(folder.toFile()).start().waitFor());
    SSLSocketFactory usual = HttpsURLConnection.getDefaultSSLSocketFactory();
    try (Server server = new Server(folder, "--tls-cert", certificate, "--tls-key", key)) {
      String bucket = Server.newBucket();
      Files.write(Files.createDirectory(server.origin.resolve(bucket)).resolve("a"), new byte[3]);
      Configuration conf = server.conf();
      conf.set("fs.s3a.endpoint", "http://127.0.0.1:1");
      conf.set("fs.s3a.bucket." + bucket + ".endpoint", server.url.replace("https://", ""));
      conf.set("fs.s3a.session.token", "token");
      conf.set(
          "fs.s3a.aws.credentials.provider",
          "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider");
      KeyholeClient client = new KeyholeClient(settings(bucket, conf), Duration.ofMinutes(1));
      assertThrows(SSLException.class, client::checkHealth);

      HttpsURLConnection.setDefaultSSLSocketFactory(trusting(folder.resolve("cert.pem")));
      client.checkHealth();
      try (Response response = client.send(Request.about(URI.create("s3a://" + bucket + "/a")))) {
        assertEquals(3, response.readAll(3).length);
      }
    } finally {
      HttpsURLConnection.setDefaultSSLSocketFactory(usual);
    }
  }

  private static SSLSocketFactory trusting(Path certificate) throws Exception {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null);
    try (InputStream pem = Files.newInputStream(certificate)) {
      store.setCertificateEntry(
          "keyhole", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context.getSocketFactory();
  }
}
