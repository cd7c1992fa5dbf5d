package keyhole.client;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;

/** A 200 from keyhole. A body that is cut short raises an IOException, and never just ends. */
public final class Response extends InputStream {
  private final HttpURLConnection connection;
  private final InputStream body;
  private final long expectedLength;
  private long length;
  private boolean ended;

  Response(HttpURLConnection connection) throws IOException {
    this.connection = connection;
    this.body = connection.getInputStream();
    this.expectedLength = connection.getContentLengthLong();
  }

  /** Null if the header is absent. */
  public String header(String name) {
    return connection.getHeaderField(name);
  }

  @Override
  public int read(byte[] buffer, int offset, int room) throws IOException {
    if (ended) {
      return -1;
    }
    int count = body.read(buffer, offset, room);
    if (count >= 0) {
      length += count;
    } else if (length < expectedLength) {
      // The JDK notices a chunked body that is cut short, but not one with a Content-Length.
      throw new IOException(
          "the answer ended after " + length + " of " + expectedLength + " bytes");
    } else {
      ended = true;
    }
    return count;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  /** The whole body. One that is longer than {@code limit} counts as a refusal. */
  public byte[] readAll(long limit) throws IOException {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    byte[] buffer = new byte[16 * 1024];
    for (int count; (count = read(buffer)) >= 0; ) {
      if (length > limit) {
        throw new Refusal(413, "AnswerTooLarge", "the answer is over " + limit + " bytes");
      }
      all.write(buffer, 0, count);
    }
    return all.toByteArray();
  }

  /** Keeps the connection for the next request if the body was read to its end. */
  @Override
  public void close() throws IOException {
    if (ended) {
      body.close();
    } else {
      connection.disconnect();
    }
  }
}
