import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDateTime;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.springframework.batch.core.step.builder.ChunkOrientedStepBuilder;
import org.springframework.batch.infrastructure.item.ItemProcessor;
import org.springframework.batch.infrastructure.item.ItemReader;
import org.springframework.batch.infrastructure.item.ItemWriter;
import org.springframework.batch.infrastructure.item.database.Order;
import org.springframework.batch.infrastructure.item.database.builder.JdbcBatchItemWriterBuilder;
import org.springframework.batch.infrastructure.item.database.builder.JdbcCursorItemReaderBuilder;
import org.springframework.batch.infrastructure.item.database.builder.JdbcPagingItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemWriterBuilder;
import org.springframework.batch.infrastructure.item.file.transform.DelimitedLineTokenizer;
import org.springframework.core.io.FileSystemResource;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.RowMapper;

/** The jobs of bench/jobs.py, for the rows with an id above `after` and up to `last`. Nothing is mapped by reflection. */
record Workloads(DataSource source, DataSource target, int after, int last) {
  private static final BigDecimal[] RATES =
      {new BigDecimal("0.0350"), new BigDecimal("0.0300"), new BigDecimal("0.0250"), new BigDecimal("0.0200")};
  private static final int WIDE_COLUMNS = 41;
  private static final String ORDER_COLUMNS = "order_id, customer_id, amount, ordered_at";
  private static final RowMapper<Object[]> ORDER =
      (row, index) -> new Object[] {row.getLong(1), row.getInt(2), row.getBigDecimal(3), row.getObject(4, LocalDateTime.class)};

  ChunkOrientedStepBuilder<Object[], Object[]> configure(String job, ChunkOrientedStepBuilder<Object[], Object[]> step)
      throws Exception {
    ItemProcessor<Object[], Object[]> byRule = order -> settle(order, RATES[(int) order[1] % 4]);
    var upsert = "INSERT INTO settlement VALUES (?, ?, ?, ?, ?, ?, ?) " + System.getProperty("upsert");
    return switch (job) {
      case "settlement" -> step.reader(completedOrders()).processor(byRule).writer(table(upsert));
      case "bad-rows" -> step.reader(pagesOfCompletedOrders()).processor(byRule).writer(table(upsert))
          .faultTolerant().skip(DataIntegrityViolationException.class).skipLimit(10_000_000);
      case "lookup" -> step.reader(completedOrders()).processor(byLookup()).writer(table(upsert));
      case "wide" -> step.reader(wideRows()).writer(table("INSERT INTO wide_copy VALUES (?" + ", ?".repeat(40) + ")"));
      case "csv-to-table" -> step.reader(ordersFile()).writer(table("INSERT INTO orders_copy VALUES (?, ?, ?, ?, ?)"));
      case "table-to-csv" -> step.reader(completedOrders()).processor(byRule).writer(settlementFile());
      case "csv-to-csv" -> step.reader(ordersFile())
          .processor(o -> o[3].equals("COMPLETED") ? byRule.process(new Object[] {o[0], o[1], o[2], o[4]}) : null)
          .writer(settlementFile());
      default -> throw new IllegalArgumentException("no job is named " + job);
    };
  }

  private static Object[] settle(Object[] order, BigDecimal rate) {
    var amount = (BigDecimal) order[2];
    var fee = amount.multiply(rate).setScale(2, RoundingMode.HALF_UP);
    return new Object[] {order[0], order[1], ((LocalDateTime) order[3]).toLocalDate(), amount, rate, fee, amount.subtract(fee)};
  }

  private ItemProcessor<Object[], Object[]> byLookup() {
    Map<Object, BigDecimal> cache = new HashMap<>();
    var jdbc = new JdbcTemplate(source);
    var sql = "SELECT fee_rate FROM customers WHERE customer_id = ?";
    return order -> settle(order, cache.computeIfAbsent(order[1], id -> jdbc.queryForObject(sql, BigDecimal.class, id)));
  }

  private ItemReader<Object[]> completedOrders() {
    return cursor("SELECT " + ORDER_COLUMNS + " FROM orders WHERE " + completedInRange() + " ORDER BY order_id", ORDER);
  }

  /** For small chunks: while a cursor is open, PostgreSQL keeps every version of the step's row that they update. */
  private ItemReader<Object[]> pagesOfCompletedOrders() throws Exception {
    var reader = new JdbcPagingItemReaderBuilder<Object[]>().name("pages").dataSource(source).pageSize(5000)
        .selectClause(ORDER_COLUMNS).fromClause("orders").whereClause(completedInRange())
        .sortKeys(Map.of("order_id", Order.ASCENDING)).rowMapper(ORDER).build();
    reader.afterPropertiesSet();
    return reader;
  }

  private String completedInRange() {
    return "status = 'COMPLETED' AND ordered_at < '2026-12-31' AND " + inRange("order_id");
  }

  private String inRange(String column) {
    return column + " > " + after + " AND " + column + " <= " + last;
  }

  private ItemReader<Object[]> wideRows() {
    return cursor("SELECT * FROM wide WHERE " + inRange("id") + " ORDER BY id", (row, index) -> {
      var values = new Object[WIDE_COLUMNS];
      values[0] = row.getLong(1);
      for (int column = 1; column < WIDE_COLUMNS; column++) values[column] = row.getString(column + 1);
      return values;
    });
  }

  private ItemReader<Object[]> cursor(String sql, RowMapper<Object[]> mapper) {
    // MySQL's driver streams only when given this size.
    int fetchSize = System.getProperty("source").startsWith("jdbc:mysql") ? Integer.MIN_VALUE : 5000;
    return new JdbcCursorItemReaderBuilder<Object[]>().name("rows").dataSource(source).connectionAutoCommit(false)
        .fetchSize(fetchSize).verifyCursorPosition(false).sql(sql).rowMapper(mapper).build();
  }

  private ItemReader<Object[]> ordersFile() {
    var tokenizer = new DelimitedLineTokenizer();
    return new FlatFileItemReaderBuilder<Object[]>().name("lines").resource(new FileSystemResource("orders.csv"))
        .linesToSkip(1 + after).maxItemCount(last - after).lineMapper((line, number) -> {
          var fields = tokenizer.tokenize(line).getValues();
          return new Object[] {Long.valueOf(fields[0]), Integer.valueOf(fields[1]), new BigDecimal(fields[2]), fields[3],
              LocalDateTime.parse(fields[4].replace(' ', 'T'))};
        }).build();
  }

  private ItemWriter<Object[]> table(String sql) {
    return new JdbcBatchItemWriterBuilder<Object[]>().dataSource(target).sql(sql).assertUpdates(false)
        .itemPreparedStatementSetter((values, statement) -> {
          for (int column = 0; column < values.length; column++) statement.setObject(column + 1, values[column]);
        }).build();
  }

  private ItemWriter<Object[]> settlementFile() {
    return new FlatFileItemWriterBuilder<Object[]>().name("file").resource(new FileSystemResource("settlement.csv"))
        .headerCallback(file -> file.write("order_id,customer_id,settle_date,gross_amount,fee_rate,fee_amount,net_amount"))
        .lineAggregator(values -> Arrays.stream(values).map(Object::toString).collect(Collectors.joining(","))).build();
  }
}
