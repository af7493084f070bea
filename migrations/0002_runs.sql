-- Tranche's own state, beside Spring Batch's tables.

-- One row. Its UUID tells this repository from one that has taken its place.
CREATE TABLE IF NOT EXISTS tranche_repository (
  singleton BIGINT NOT NULL PRIMARY KEY,
  uuid      VARCHAR(36) NOT NULL
) {options};

-- One row for each instance. `state` is the planner's document, and the other columns are there to find it by.
-- Every change raises `revision`, and is conditional on it.
CREATE TABLE IF NOT EXISTS tranche_run (
  job_instance_id  BIGINT NOT NULL PRIMARY KEY,
  job_execution_id BIGINT NOT NULL,
  revision         BIGINT NOT NULL,
  namespace        VARCHAR(63) NOT NULL,
  job_name         VARCHAR(100) NOT NULL,
  counter          BIGINT,
  phase            VARCHAR(10) NOT NULL,
  -- NULL for `tranche run`.
  owner_name       VARCHAR(253),
  owner_uid        VARCHAR(36) NOT NULL,
  ended_at         {timestamp},
  format           BIGINT NOT NULL,
  state            {text} NOT NULL
) {options};
CREATE INDEX tranche_runs_by_phase ON tranche_run (phase);
CREATE INDEX tranche_runs_by_owner ON tranche_run (owner_uid);
CREATE INDEX tranche_runs_by_counter ON tranche_run (job_name, counter);
CREATE INDEX tranche_runs_by_end ON tranche_run (job_name, phase, ended_at);

-- What each execution runs, frozen when it began.
CREATE TABLE IF NOT EXISTS tranche_definition (
  job_execution_id BIGINT NOT NULL PRIMARY KEY,
  definition       {text} NOT NULL
) {options};

-- The stored plan of each step. `checkpoint` is used by steps that have no SQL target to keep it in.
CREATE TABLE IF NOT EXISTS tranche_partition (
  job_instance_id BIGINT NOT NULL,
  step            VARCHAR(253) NOT NULL,
  partition_index BIGINT NOT NULL,
  plan            {text} NOT NULL,
  checkpoint      {text},
  PRIMARY KEY (job_instance_id, step, partition_index)
) {options};

-- Every attempt, and each step's own row (task `step`). Partitioning, settling and publishing have no step execution.
CREATE TABLE IF NOT EXISTS tranche_attempt (
  job_instance_id   BIGINT NOT NULL,
  serial_number     BIGINT NOT NULL,
  job_execution_id  BIGINT NOT NULL,
  step_execution_id BIGINT,
  manager_id        BIGINT,
  step              VARCHAR(253) NOT NULL,
  partition_index   BIGINT,
  task              VARCHAR(10) NOT NULL,
  pod               VARCHAR(253),
  opened_at         {timestamp} NOT NULL,
  claimed_at        {timestamp},
  closed_at         {timestamp},
  ending            VARCHAR(10),
  message           {text},
  PRIMARY KEY (job_instance_id, serial_number)
) {options};

-- Skipped records. A letter is `pending` until its chunk is known to have committed, and then `open`.
-- A replay takes it as `replaying` and leaves it `resolved`. It is `superseded` when its step runs afresh.
CREATE TABLE IF NOT EXISTS tranche_dead_letter (
  job_instance_id BIGINT NOT NULL,
  step            VARCHAR(253) NOT NULL,
  generation      BIGINT NOT NULL,
  partition_index BIGINT NOT NULL,
  commit_sequence BIGINT NOT NULL,
  ordinal         BIGINT NOT NULL,
  state           VARCHAR(10) NOT NULL,
  skipped_at      {timestamp} NOT NULL,
  phase           VARCHAR(10) NOT NULL,
  class           VARCHAR(20) NOT NULL,
  source_position {text} NOT NULL,
  message         {text} NOT NULL,
  item_columns    {text} NOT NULL,
  item            {text} NOT NULL,
  -- The step that it was lent to, and how many letters that had been lent before this loan.
  replay_instance_id BIGINT,
  replay_step        VARCHAR(253),
  replay_generation  BIGINT,
  replay_loan        BIGINT,
  PRIMARY KEY (job_instance_id, step, generation, partition_index, commit_sequence, ordinal)
) {options};
CREATE INDEX tranche_dead_letters_by_state
  ON tranche_dead_letter (state, job_instance_id, step, generation, partition_index, commit_sequence, ordinal);
CREATE INDEX tranche_dead_letters_by_loan ON tranche_dead_letter (replay_instance_id, replay_loan);
