package keyhole.spark;

import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.types.UTF8String;

/** keyhole's column types: how their values are read from JSON, and written in a filter. */
enum ColumnType {
  BIGINT(DataTypes.LongType),
  DOUBLE(DataTypes.DoubleType),
  BOOLEAN(DataTypes.BooleanType),
  DATE(DataTypes.DateType),
  TIMESTAMP(DataTypes.TimestampType),
  STRING(DataTypes.StringType);

  final DataType spark;

  ColumnType(DataType spark) {
    this.spark = spark;
  }

  static ColumnType named(String name) {
    return valueOf(name.toUpperCase(Locale.ROOT));
  }

  static ColumnType of(DataType spark) {
    return Arrays.stream(values())
        .filter(type -> type.spark.equals(spark))
        .findAny()
        .orElseThrow(() -> new IllegalArgumentException("keyhole has no type " + spark));
  }

  String keyholeName() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** The parser's current value, which is not null, as Spark holds it in a row. */
  Object read(JsonParser json) throws IOException {
    switch (this) {
      case BIGINT:
        return json.getLongValue();
      case DOUBLE:
        return Double.parseDouble(json.getText()); // NaN and the infinities come as strings.
      case BOOLEAN:
        return json.getBooleanValue();
      case DATE:
        return DateTimeUtils.localDateToDays(LocalDate.parse(json.getText()));
      case TIMESTAMP:
        return DateTimeUtils.instantToMicros(Instant.parse(json.getText()));
      default:
        return UTF8String.fromString(json.getText());
    }
  }

  /** A value from one of Spark's filters as a constant, if the filter language can say it. */
  Optional<String> constant(Object value) {
    if (value == null) {
      return Optional.empty();
    }
    switch (this) {
      case DOUBLE:
        return Optional.of((Double) value).filter(Double::isFinite).map(Object::toString);
      case DATE:
        return moment("DATE", LocalDate.ofEpochDay(DateTimeUtils.anyToDays(value)).toString());
      case TIMESTAMP:
        Instant instant = DateTimeUtils.microsToInstant(DateTimeUtils.anyToMicros(value));
        return moment("TIMESTAMP", instant.toString());
      case STRING:
        // Spark has replaced bytes that are not UTF-8 with U+FFFD, so that is not the real value.
        return Optional.of((String) value)
            .filter(text -> text.indexOf('\uFFFD') < 0 && text.indexOf('\0') < 0)
            .map(text -> "'" + text.replace("'", "''") + "'");
      default:
        return Optional.of(value.toString());
    }
  }

  private static Optional<String> moment(String keyword, String iso) {
    boolean hasOrdinaryYear = iso.matches("(?!0000)\\d{4}-.*");
    return hasOrdinaryYear ? Optional.of(keyword + " '" + iso + "'") : Optional.empty();
  }
}
