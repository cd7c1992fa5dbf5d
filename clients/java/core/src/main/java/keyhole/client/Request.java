package keyhole.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.UnsupportedEncodingException;
import java.net.URI;
import java.net.URLEncoder;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** What to ask about an object or a prefix: a GET, or a POST if it has a body. Immutable. */
public final class Request {
  private final String path;
  private final Map<String, String> parameters;
  private final byte[] body;

  private Request(String path, Map<String, String> parameters, byte[] body) {
    this.path = path;
    this.parameters = parameters;
    this.body = body;
  }

  /** A request about {@code s3a://BUCKET/KEY}. */
  public static Request about(URI location) {
    return at("/" + location.getAuthority() + location.getPath());
  }

  static Request at(String path) {
    return new Request(path, new TreeMap<>(), null);
  }

  public Request with(String name, Object value) {
    Map<String, String> more = new TreeMap<>(parameters);
    more.put(name, value.toString());
    return new Request(path, more, body);
  }

  public Request withJsonBody(byte[] json) {
    return new Request(path, parameters, json);
  }

  String method() {
    return body == null ? "GET" : "POST";
  }

  /** Null for a GET. */
  byte[] body() {
    return body;
  }

  /** The path and the query are sent in the canonical forms of Signature Version 4. */
  String encodedPath() {
    return encode(path).replace("%2F", "/");
  }

  String encodedQuery() {
    return parameters.entrySet().stream()
        .map(parameter -> parameter.getKey() + "=" + encode(parameter.getValue()))
        .collect(Collectors.joining("&"));
  }

  private static String encode(String text) {
    try {
      String form = URLEncoder.encode(text, UTF_8.name());
      return form.replace("+", "%20").replace("*", "%2A").replace("%7E", "~");
    } catch (UnsupportedEncodingException e) {
      throw new AssertionError("every JVM has UTF-8", e);
    }
  }

  @Override
  public String toString() {
    return path;
  }
}
