package keyhole.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.spark.sql.sources.And;
import org.apache.spark.sql.sources.EqualTo;
import org.apache.spark.sql.sources.Filter;
import org.apache.spark.sql.sources.GreaterThan;
import org.apache.spark.sql.sources.GreaterThanOrEqual;
import org.apache.spark.sql.sources.In;
import org.apache.spark.sql.sources.IsNotNull;
import org.apache.spark.sql.sources.IsNull;
import org.apache.spark.sql.sources.LessThan;
import org.apache.spark.sql.sources.LessThanOrEqual;
import org.apache.spark.sql.sources.Not;
import org.apache.spark.sql.sources.Or;
import org.apache.spark.sql.sources.StringContains;
import org.apache.spark.sql.sources.StringEndsWith;
import org.apache.spark.sql.sources.StringStartsWith;
import org.apache.spark.sql.types.StructType;

/**
 * Spark's filters in keyhole's {@code where}. Each is translated exactly or left out, which is safe
 * because Spark applies them all again.
 */
final class Where {
  /** Keeps the URL within what keyhole and load balancers accept. */
  private static final int MAX_LENGTH = 4000;

  private final StructType schema;

  private Where(StructType schema) {
    this.schema = schema;
  }

  /** Empty text if nothing can be pushed down. */
  static String of(List<Filter> filters, StructType schema) {
    Where where = new Where(schema);
    List<String> kept = new ArrayList<>();
    int room = MAX_LENGTH;
    for (Filter filter : filters) {
      Optional<String> text = where.translate(filter);
      if (text.isPresent() && text.get().length() <= room) {
        kept.add(text.get());
        room -= text.get().length();
      }
    }
    return String.join(" AND ", kept);
  }

  private Optional<String> translate(Filter filter) {
    if (filter instanceof And) {
      return join(((And) filter).left(), "AND", ((And) filter).right());
    } else if (filter instanceof Or) {
      return join(((Or) filter).left(), "OR", ((Or) filter).right());
    } else if (filter instanceof Not) {
      return translate(((Not) filter).child()).map(text -> "NOT (" + text + ")");
    } else if (filter.references().length != 1) {
      return Optional.empty();
    }
    // Spark quotes names only for formats with nested columns, so this one must not be parsed.
    String name = filter.references()[0];
    if (schema.getFieldIndex(name).isEmpty()) {
      return Optional.empty();
    }
    String column = '"' + name.replace("\"", "\"\"") + "\" ";
    return test(filter, ColumnType.of(schema.apply(name).dataType())).map(column::concat);
  }

  private Optional<String> join(Filter left, String operator, Filter right) {
    return translate(left)
        .flatMap(a -> translate(right).map(b -> "(" + a + " " + operator + " " + b + ")"));
  }

  /** What follows the column's name. */
  private static Optional<String> test(Filter filter, ColumnType type) {
    if (filter instanceof IsNull) {
      return Optional.of("IS NULL");
    } else if (filter instanceof IsNotNull) {
      return Optional.of("IS NOT NULL");
    } else if (filter instanceof EqualTo) {
      return type.constant(((EqualTo) filter).value()).map("= "::concat);
    } else if (filter instanceof LessThan) {
      return type.constant(((LessThan) filter).value()).map("< "::concat);
    } else if (filter instanceof LessThanOrEqual) {
      return type.constant(((LessThanOrEqual) filter).value()).map("<= "::concat);
    } else if (filter instanceof GreaterThan) {
      return type.constant(((GreaterThan) filter).value()).map("> "::concat);
    } else if (filter instanceof GreaterThanOrEqual) {
      return type.constant(((GreaterThanOrEqual) filter).value()).map(">= "::concat);
    } else if (filter instanceof In) {
      return in(((In) filter).values(), type::constant);
    } else if (filter instanceof StringStartsWith) {
      return like("", ((StringStartsWith) filter).value(), "%");
    } else if (filter instanceof StringEndsWith) {
      return like("%", ((StringEndsWith) filter).value(), "");
    } else if (filter instanceof StringContains) {
      return like("%", ((StringContains) filter).value(), "%");
    }
    return Optional.empty();
  }

  private static Optional<String> in(Object[] values, Function<Object, Optional<String>> constant) {
    List<Optional<String>> items = Arrays.stream(values).map(constant).collect(Collectors.toList());
    if (items.isEmpty() || items.contains(Optional.<String>empty())) {
      return Optional.empty();
    }
    return Optional.of(
        items.stream().map(Optional::get).collect(Collectors.joining(", ", "IN (", ")")));
  }

  private static Optional<String> like(String before, String text, String after) {
    return ColumnType.STRING
        .constant(before + text.replaceAll("[%_!]", "!$0") + after)
        .map(pattern -> "LIKE " + pattern + " ESCAPE '!'");
  }
}
