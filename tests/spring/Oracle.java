import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.Set;
import java.util.TreeMap;
import org.springframework.batch.core.job.JobExecution;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.job.parameters.JobParameter;
import org.springframework.batch.core.job.parameters.JobParameters;
import org.springframework.batch.core.launch.JobOperator;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.StepExecution;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.item.ExecutionContext;
import org.springframework.batch.infrastructure.repeat.RepeatStatus;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

/** A Spring application beside Tranche: it runs a job of its own, then prints what it reads of Tranche's. */
public final class Oracle {
  private static final JobParameters PARAMETERS = new JobParameters(Set.of(
      parameter("day", LocalDate.of(2026, 1, 31)),
      parameter("shop", "Zoë's"),
      parameter("Batch", -7L),
      parameter("rate", new BigDecimal("100.25")),
      parameter("dust", new BigDecimal("0.00000012")),
      parameter("share", 0.5),
      parameter("huge", 12345678.0),
      parameter("dry", true),
      parameter("cutoff", LocalDateTime.of(2026, 1, 31, 18, 30)),
      parameter("seen", OffsetDateTime.parse("2026-01-31T17:30:05.120Z"))));

  public static void main(String[] arguments) throws Exception {
    var context = new AnnotationConfigApplicationContext(example.Payouts.class);
    var repository = context.getBean(JobRepository.class);
    var step = new StepBuilder("own", repository).tasklet((contribution, chunk) -> RepeatStatus.FINISHED).build();
    var own = context.getBean(JobOperator.class).start(new JobBuilder("own", repository).start(step).build(), PARAMETERS);
    System.out.println("own job " + own.getStatus());

    var instance = repository.getJobInstance("default/ledger", PARAMETERS);
    System.out.println("instance " + instance.getId());
    for (JobExecution execution : repository.getJobExecutions(instance)) {
      System.out.println("execution " + execution.getStatus() + " " + describe(execution.getExecutionContext()));
      for (StepExecution each : execution.getStepExecutions()) {
        System.out.println(String.format("step %s %s %d %d %s", each.getStepName(), each.getStatus(),
            each.getReadCount(), each.getWriteCount(), describe(each.getExecutionContext())));
      }
    }

    JobParameters stored = repository.getLastJobExecution(instance).getJobParameters();
    for (JobParameter<?> expected : PARAMETERS) {
      if (!expected.toString().equals(stored.getParameter(expected.name()).toString())) {
        throw new AssertionError(expected + " was read as " + stored.getParameter(expected.name()));
      }
    }
    System.out.println(stored.getParameter("note"));
  }

  @SuppressWarnings("unchecked")
  private static <T> JobParameter<T> parameter(String name, T value) {
    return new JobParameter<>(name, value, (Class<T>) value.getClass());
  }

  private static String describe(ExecutionContext context) {
    var entries = new TreeMap<String, String>();
    context.toMap().forEach((key, value) -> entries.put(key, value.getClass().getSimpleName() + ":" + value));
    return entries.toString();
  }
}
