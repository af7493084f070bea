import com.zaxxer.hikari.HikariDataSource;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.sql.DataSource;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.configuration.support.MapJobRegistry;
import org.springframework.batch.core.job.builder.FlowBuilder;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.job.flow.Flow;
import org.springframework.batch.core.job.parameters.JobParametersBuilder;
import org.springframework.batch.core.launch.support.TaskExecutorJobOperator;
import org.springframework.batch.core.repository.support.JdbcJobRepositoryFactoryBean;
import org.springframework.batch.core.step.builder.ChunkOrientedStepBuilder;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.jdbc.support.JdbcTransactionManager;

/**
 * Runs one workload on Spring Batch, a range of the rows in each thread, and prints the job's own seconds. It has no
 * Spring Boot and no application context, which would only add to its start-up.
 */
public final class Peer {
  public static void main(String[] arguments) throws Exception {
    Logger.getLogger("").setLevel(Level.OFF);
    int rows = Integer.getInteger("rows"), threads = Integer.getInteger("threads"), chunk = Integer.getInteger("chunk");
    DataSource source = pool(System.getProperty("source")), target = pool(System.getProperty("target"));

    // The repository is in the target, so that a chunk and its checkpoint commit together.
    var transactions = new JdbcTransactionManager(target);
    var factory = new JdbcJobRepositoryFactoryBean();
    factory.setDataSource(target);
    factory.setTransactionManager(transactions);
    factory.afterPropertiesSet();
    var repository = factory.getObject();

    var flows = new Flow[threads];
    for (int part = 0; part < threads; part++) {
      var range = new Workloads(source, target, rows / threads * part, part + 1 < threads ? rows / threads * (part + 1) : rows);
      var builder = new ChunkOrientedStepBuilder<Object[], Object[]>("part" + part, repository, chunk);
      var step = range.configure(System.getProperty("job"), builder.transactionManager(transactions)).build();
      flows[part] = new FlowBuilder<Flow>("part" + part).start(step).build();
    }
    var split = new FlowBuilder<Flow>("parts").split(new SimpleAsyncTaskExecutor()).add(flows).build();
    var job = new JobBuilder("bench", repository).start(split).end().build();

    var operator = new TaskExecutorJobOperator();
    operator.setJobRepository(repository);
    operator.setJobRegistry(new MapJobRegistry());
    operator.afterPropertiesSet();
    long began = System.nanoTime();
    var execution = operator.start(job, new JobParametersBuilder().addLong("run", began).toJobParameters());
    System.out.println((System.nanoTime() - began) / 1e9);
    execution.getAllFailureExceptions().forEach(Throwable::printStackTrace);
    System.exit(execution.getStatus() == BatchStatus.COMPLETED ? 0 : 1);
  }

  private static DataSource pool(String url) {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    pool.setMinimumIdle(1);
    return pool;
  }
}
