package keyhole.spark;

import java.util.Collections;
import java.util.List;
import scala.collection.JavaConverters;
import scala.collection.Seq;

/** The collections that Spark's interfaces take. */
final class Scala {
  private Scala() {}

  static <T> Seq<T> seq(List<T> items) {
    return JavaConverters.asScalaBuffer(items).toList();
  }

  static <T> Seq<T> seq() {
    return seq(Collections.emptyList());
  }
}
