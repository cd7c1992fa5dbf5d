package keyhole.hudi;

import java.io.IOException;
import java.util.List;
import keyhole.client.Request;
import keyhole.client.Settings;
import org.apache.avro.Schema;
import org.apache.hudi.common.config.HoodieConfig;
import org.apache.hudi.common.model.HoodieFileFormat;
import org.apache.hudi.common.model.HoodieRecord.HoodieRecordType;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.io.storage.HoodieAvroHFileReaderImplBase;
import org.apache.hudi.io.storage.HoodieSparkIOFactory;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StoragePath;

/** keyhole answers with a small HFile, which Hudi decodes exactly as it would the real one. */
final class Answers {
  /** The most keys in one request. */
  static final int MAX_KEYS = 50_000;

  /** The most bytes that one lookup holds in memory. Past it, Hudi's reader streams the file. */
  static final long MAX_BYTES = 64L << 20;

  private Answers() {}

  /** Completes a request with its keys, and asks for an HFile. */
  static Request ask(Request request, Settings settings, Match match, List<String> keys)
      throws IOException {
    Request asked = request.with("format", "hfile").withJsonBody(match.toJson(keys));
    return settings.gap().map(gap -> asked.with("gap", gap)).orElse(asked);
  }

  /** A reader of an answer. It holds nothing but memory, so it needs no closing. */
  static HoodieAvroHFileReaderImplBase open(
      HoodieStorage storage, StoragePath path, byte[] answer, Option<Schema> schema)
      throws IOException {
    HoodieConfig config = new HoodieConfig();
    // HBase's reader, the default of 0.15, fails on a prefix in an empty file.
    config.setValue("_hoodie.hfile.use.native.reader", "true");
    // That cache knows an HFile in memory by a 32-bit hash, so it could mix two answers up.
    config.setValue("hoodie.hfile.block.cache.enabled", "false");
    return (HoodieAvroHFileReaderImplBase)
        new HoodieSparkIOFactory(storage)
            .getReaderFactory(HoodieRecordType.AVRO)
            .getContentReader(config, path, HoodieFileFormat.HFILE, storage, answer, schema);
  }
}
