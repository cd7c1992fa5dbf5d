package keyhole.hudi;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.AbstractAppender;

/** Collects the warnings that the jar logs while this is open. */
final class Warnings extends AbstractAppender implements AutoCloseable {
  final List<String> messages = new CopyOnWriteArrayList<>();
  private final Logger logger = (Logger) LogManager.getLogger("keyhole");

  Warnings() {
    super("warnings", null, null, false, null);
    start();
    logger.addAppender(this);
    logger.setAdditive(false);
    logger.get().setLevel(Level.WARN);
    logger.getContext().updateLoggers();
  }

  @Override
  public void append(LogEvent event) {
    messages.add(event.getMessage().getFormattedMessage());
  }

  @Override
  public void close() {
    logger.removeAppender(this);
  }
}
