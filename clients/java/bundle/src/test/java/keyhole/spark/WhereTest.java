package keyhole.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Instant;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.apache.spark.sql.sources.And;
import org.apache.spark.sql.sources.EqualTo;
import org.apache.spark.sql.sources.Filter;
import org.apache.spark.sql.sources.GreaterThan;
import org.apache.spark.sql.sources.In;
import org.apache.spark.sql.sources.IsNull;
import org.apache.spark.sql.sources.LessThan;
import org.apache.spark.sql.sources.Not;
import org.apache.spark.sql.sources.Or;
import org.apache.spark.sql.sources.StringStartsWith;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

class WhereTest {
  private static final StructType SCHEMA =
      new StructType()
          .add("x", DataTypes.LongType)
          .add("fare", DataTypes.DoubleType)
          .add("a.\"b", DataTypes.StringType)
          .add("day", DataTypes.DateType)
          .add("at", DataTypes.TimestampType);
  private static final Filter KNOWN = new EqualTo("x", 5L);
  private static final Filter UNKNOWN = new LessThan("fare", Double.NaN);

  private static String where(Filter... filters) {
    return Where.of(Arrays.asList(filters), SCHEMA);
  }

  @Test
  void textStaysText() {
    assertEquals("\"a.\"\"b\" = 'it''s'", where(new EqualTo("a.\"b", "it's")));
    assertEquals(
        "\"a.\"\"b\" LIKE '5!%!_!!%' ESCAPE '!'", where(new StringStartsWith("a.\"b", "5%_!")));
  }

  @Test
  void aColumnIsNamedAsItsHeaderHasIt() {
    for (String name : Arrays.asList("the note", "fare ($)", "pick-up", "größe", "a.b", "`x`")) {
      assertEquals(
          '"' + name + "\" IS NULL",
          Where.of(Arrays.asList(new IsNull(name)), SCHEMA.add(name, DataTypes.StringType)));
    }
  }

  @Test
  void timesAreWrittenInUtc() {
    assertEquals(
        "\"day\" > DATE '2024-01-15' AND \"at\" < TIMESTAMP '1969-12-31T23:59:59.000001Z'",
        where(
            new GreaterThan("day", LocalDate.of(2024, 1, 15)),
            new LessThan("at", Instant.ofEpochSecond(-1, 1000))));
    assertEquals("", where(new GreaterThan("day", LocalDate.of(10_000, 1, 1))));
  }

  @Test
  void aFilterIsPushedWholeOrNotAtAll() {
    assertEquals("\"x\" = 5", where(UNKNOWN, KNOWN));
    assertEquals("", where(new Or(KNOWN, UNKNOWN), new Not(new And(KNOWN, UNKNOWN))));
    assertEquals("", where(new Not(new In("x", new Object[] {1L, null}))));
    assertEquals(
        "NOT ((\"x\" = 5 OR \"x\" IS NULL))", where(new Not(new Or(KNOWN, new IsNull("x")))));
  }

  @Test
  void aListTooLongForAUrlIsLeftToSpark() {
    assertEquals(
        "\"x\" = 5", where(new In("x", LongStream.range(0, 5000).boxed().toArray()), KNOWN));
  }
}
