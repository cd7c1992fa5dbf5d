package keyhole.client;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.util.HashMap;
import java.util.Map;
import javax.xml.stream.XMLInputFactory;
import javax.xml.stream.XMLStreamException;
import javax.xml.stream.XMLStreamReader;

/** An answer other than 200, with the code and message of its S3 error document. */
public final class Refusal extends IOException {
  private static final long serialVersionUID = 1;

  private final int status;
  private final String code;

  Refusal(int status, String code, String message) {
    super(status + " " + code + ": " + message);
    this.status = status;
    this.code = code;
  }

  static Refusal from(HttpURLConnection connection) throws IOException {
    Map<String, String> fields = new HashMap<>();
    try (InputStream document = connection.getErrorStream()) {
      if (document != null) {
        readFields(document, fields);
      }
    } catch (XMLStreamException e) {
      fields.clear(); // A load balancer's error page says no more than its status.
    }
    return new Refusal(
        connection.getResponseCode(),
        fields.getOrDefault("Code", "Error"),
        fields.getOrDefault("Message", connection.getResponseMessage()));
  }

  private static void readFields(InputStream document, Map<String, String> fields)
      throws XMLStreamException {
    XMLInputFactory factory = XMLInputFactory.newFactory();
    factory.setProperty(XMLInputFactory.SUPPORT_DTD, false);
    XMLStreamReader xml = factory.createXMLStreamReader(document);
    xml.nextTag();
    while (xml.nextTag() == XMLStreamReader.START_ELEMENT) {
      fields.put(xml.getLocalName(), xml.getElementText());
    }
  }

  public String code() {
    return code;
  }

  /** Whether the server is busy or failing, so that any other request would fare no better. */
  public boolean isAboutTheServer() {
    return status >= 500 || status == 429;
  }
}
