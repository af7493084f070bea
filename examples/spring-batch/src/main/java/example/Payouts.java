package example;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.Map;
import javax.sql.DataSource;
import org.springframework.batch.core.configuration.annotation.EnableBatchProcessing;
import org.springframework.batch.core.configuration.annotation.EnableJdbcJobRepository;
import org.springframework.batch.core.configuration.annotation.StepScope;
import org.springframework.batch.core.repository.ExecutionContextSerializer;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.repository.dao.JacksonExecutionContextStringSerializer;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.item.database.JdbcBatchItemWriter;
import org.springframework.batch.infrastructure.item.database.JdbcPagingItemReader;
import org.springframework.batch.infrastructure.item.database.Order;
import org.springframework.batch.infrastructure.item.database.builder.JdbcBatchItemWriterBuilder;
import org.springframework.batch.infrastructure.item.database.builder.JdbcPagingItemReaderBuilder;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;

/** An ordinary Spring Batch step, which knows nothing of Tranche. */
@Configuration
@EnableBatchProcessing
@EnableJdbcJobRepository
public class Payouts {
  private static final int CHUNK_SIZE = 100;

  public record Payout(long orderId, BigDecimal amount) {}

  /** The data and the repository share a database, so a chunk and its checkpoint commit together. */
  @Bean
  DataSource dataSource() {
    return new DriverManagerDataSource(System.getenv("JDBC_URL"));
  }

  @Bean
  PlatformTransactionManager transactionManager(DataSource dataSource) {
    return new JdbcTransactionManager(dataSource);
  }

  /** Contexts are JSON, in place of Java serialization. */
  @Bean
  ExecutionContextSerializer executionContextSerializer() {
    return new JacksonExecutionContextStringSerializer();
  }

  @Bean
  @StepScope
  JdbcPagingItemReader<Payout> orders(
      DataSource dataSource,
      @Value("#{stepExecutionContext['from']}") Long from,
      @Value("#{stepExecutionContext['to']}") Long to)
      throws Exception {
    return new JdbcPagingItemReaderBuilder<Payout>()
        .name("orders")
        .dataSource(dataSource)
        .selectClause("id, amount")
        .fromClause("orders")
        .whereClause("id >= :from AND id < :to")
        .parameterValues(Map.of("from", from == null ? Long.MIN_VALUE : from, "to", to == null ? Long.MAX_VALUE : to))
        .sortKeys(Map.of("id", Order.ASCENDING))
        .pageSize(CHUNK_SIZE)
        .rowMapper((row, number) -> new Payout(row.getLong("id"), row.getBigDecimal("amount")))
        .build();
  }

  @Bean
  @StepScope
  JdbcBatchItemWriter<Payout> ledger(DataSource dataSource, @Value("#{jobParameters['day']}") LocalDate day) {
    return new JdbcBatchItemWriterBuilder<Payout>()
        .dataSource(dataSource)
        .sql("INSERT INTO payout (order_id, amount, paid_on) VALUES (?, ?, ?)")
        .itemPreparedStatementSetter((payout, statement) -> {
          statement.setLong(1, payout.orderId());
          statement.setBigDecimal(2, payout.amount());
          statement.setObject(3, day);
        })
        .build();
  }

  @Bean
  Step payoutStep(
      JobRepository repository,
      PlatformTransactionManager transactionManager,
      JdbcPagingItemReader<Payout> orders,
      JdbcBatchItemWriter<Payout> ledger) {
    return new StepBuilder("payoutStep", repository)
        .<Payout, Payout>chunk(CHUNK_SIZE)
        .transactionManager(transactionManager)
        .reader(orders)
        .writer(ledger)
        .build();
  }
}
