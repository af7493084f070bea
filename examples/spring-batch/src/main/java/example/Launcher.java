package example;

import java.util.concurrent.CompletableFuture;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.StepExecution;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

/** Runs the one step execution that Tranche has made for this container. */
public final class Launcher {
  public static void main(String[] arguments) throws Exception {
    var context = new AnnotationConfigApplicationContext(Payouts.class);
    Step step = context.getBean(System.getenv("TRANCHE_STEP_NAME"), Step.class);
    long id = Long.parseLong(System.getenv("TRANCHE_STEP_EXECUTION_ID"));
    StepExecution execution = context.getBean(JobRepository.class).getStepExecution(id);
    if (execution.getStatus() != BatchStatus.STARTING) {
      throw new IllegalStateException("step execution " + id + " has been given up");
    }

    // On SIGTERM, stop after the current chunk.
    var ended = new CompletableFuture<Void>();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      execution.setTerminateOnly();
      ended.join();
    }));
    try {
      step.execute(execution);
    } finally {
      ended.complete(null);
    }
    System.exit(execution.getStatus() == BatchStatus.COMPLETED ? 0 : 1);
  }
}
