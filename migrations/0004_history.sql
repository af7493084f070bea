-- What people look things up by. Spring Batch's tables have no namespace, and no index in order of time.

CREATE TABLE IF NOT EXISTS tranche_job (
  namespace VARCHAR(63) NOT NULL,
  job       VARCHAR(253) NOT NULL,
  PRIMARY KEY (namespace, job)
) {options};

-- One row for each job execution. Each index ends in the id, so that any page of a listing is one seek.
CREATE TABLE IF NOT EXISTS tranche_execution (
  job_execution_id BIGINT NOT NULL PRIMARY KEY,
  job_instance_id  BIGINT NOT NULL,
  namespace        VARCHAR(63) NOT NULL,
  job              VARCHAR(253) NOT NULL,
  -- The BatchJob. NULL for `tranche run`.
  run_name         VARCHAR(253),
  -- `schedule.date`, as YYYY-MM-DD.
  slot_date        VARCHAR(10) NOT NULL
) {options};
CREATE INDEX tranche_history_of_namespace ON tranche_execution (namespace, job_execution_id);
CREATE INDEX tranche_history_of_job ON tranche_execution (namespace, job, job_execution_id);
CREATE INDEX tranche_history_of_run ON tranche_execution (namespace, run_name, job_execution_id);
CREATE INDEX tranche_history_of_instance ON tranche_execution (job_instance_id, job_execution_id);
CREATE INDEX tranche_history_by_date ON tranche_execution (namespace, job, slot_date);
CREATE INDEX tranche_attempts_of_execution ON tranche_attempt (job_execution_id, manager_id);

-- The end of each failed pod's log.
CREATE TABLE IF NOT EXISTS tranche_log (
  job_instance_id BIGINT NOT NULL,
  pod             VARCHAR(253) NOT NULL,
  step            VARCHAR(253) NOT NULL,
  partition_name  VARCHAR(63),
  kept_at         {timestamp} NOT NULL,
  tail            {text} NOT NULL,
  PRIMARY KEY (job_instance_id, pod)
) {options};
