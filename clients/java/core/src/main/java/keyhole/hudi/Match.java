package keyhole.hudi;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** Whether the strings of a lookup are whole keys or prefixes. */
enum Match {
  KEYS,
  PREFIXES;

  private static final JsonFactory JSON = new JsonFactory();

  /** The body of a POST. */
  byte[] toJson(List<String> keys) throws IOException {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    try (JsonGenerator json = JSON.createGenerator(body)) {
      json.writeStartObject();
      json.writeArrayFieldStart(name().toLowerCase(Locale.ROOT));
      for (String key : keys) {
        json.writeString(key);
      }
      json.writeEndArray();
      json.writeEndObject();
    }
    return body.toByteArray();
  }
}
