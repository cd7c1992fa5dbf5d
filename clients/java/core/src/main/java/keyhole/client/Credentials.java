package keyhole.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.commons.codec.binary.Hex;
import org.apache.commons.codec.digest.DigestUtils;

/** An access key, which signs requests with Signature Version 4. */
final class Credentials {
  private static final String ALGORITHM = "AWS4-HMAC-SHA256";
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmss'Z'").withZone(ZoneOffset.UTC);

  private final String keyId;
  private final String secret;
  private final String token;

  /** {@code token} may be null. */
  Credentials(String keyId, String secret, String token) {
    this.keyId = keyId;
    this.secret = secret;
    this.token = token;
  }

  /** The headers to add. {@code host} is the Host header that will be sent. */
  Map<String, String> sign(Request request, String host, String region, Instant now) {
    String time = TIME.format(now);
    String bodyHash = DigestUtils.sha256Hex(request.body() == null ? new byte[0] : request.body());
    SortedMap<String, String> headers = new TreeMap<>();
    headers.put("host", host);
    headers.put("x-amz-content-sha256", bodyHash);
    headers.put("x-amz-date", time);
    if (token != null) {
      headers.put("x-amz-security-token", token);
    }
    String names = String.join(";", headers.keySet());
    StringBuilder headerLines = new StringBuilder();
    headers.forEach((name, value) -> headerLines.append(name + ":" + value + "\n"));
    String canonical =
        String.join(
            "\n",
            request.method(),
            request.encodedPath(),
            request.encodedQuery(),
            headerLines,
            names,
            bodyHash);
    String scope = time.substring(0, "yyyyMMdd".length()) + "/" + region + "/s3/aws4_request";
    String text = String.join("\n", ALGORITHM, time, scope, DigestUtils.sha256Hex(canonical));
    headers.remove("host");
    headers.put(
        "authorization",
        String.format(
            "%s Credential=%s/%s, SignedHeaders=%s, Signature=%s",
            ALGORITHM, keyId, scope, names, Hex.encodeHexString(hmac(signingKey(scope), text))));
    return headers;
  }

  private byte[] signingKey(String scope) {
    byte[] key = ("AWS4" + secret).getBytes(UTF_8);
    for (String part : scope.split("/")) {
      key = hmac(key, part);
    }
    return key;
  }

  private static byte[] hmac(byte[] key, String text) {
    try {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(key, mac.getAlgorithm()));
      return mac.doFinal(text.getBytes(UTF_8));
    } catch (GeneralSecurityException e) {
      throw new AssertionError("every JVM has HmacSHA256", e);
    }
  }
}
