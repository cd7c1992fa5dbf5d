package keyhole.hudi;

import keyhole.client.JobTag;
import org.apache.hudi.storage.HoodieStorage;
import org.apache.hudi.storage.StorageConfiguration;
import org.apache.hudi.storage.StoragePath;
import org.apache.hudi.storage.hadoop.HoodieHadoopStorage;

/**
 * The value of {@code hoodie.storage.class}. It is Hudi's own storage, and only installs {@link
 * KeyholeIoFactory}. A job cannot name that itself, because Hudi's data source overwrites the
 * setting.
 */
public final class KeyholeStorage extends HoodieHadoopStorage {
  private static final String IO_FACTORY = "hoodie.io.factory.class";

  public KeyholeStorage(StoragePath path, StorageConfiguration<?> conf) {
    super(path, conf);
    if (!Release.current().isPresent()) {
      return;
    }
    if (isHudisOwn(conf.getString(IO_FACTORY).orElse(""))) {
      conf.set(IO_FACTORY, KeyholeIoFactory.class.getName());
    }
    JobTag.shareWithS3a();
  }

  /** Any other factory belongs to another engine or to the user, and stays. */
  private static boolean isHudisOwn(String factory) {
    return factory.isEmpty()
        || factory.matches("org\\.apache\\.hudi\\..*\\.Hoodie(Spark|Hadoop)IOFactory");
  }

  @Override
  public HoodieStorage newInstance(StoragePath path, StorageConfiguration<?> conf) {
    return new KeyholeStorage(path, conf);
  }
}
