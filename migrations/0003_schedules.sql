-- Schedules, notifications, the journal and retention.

-- One row for each definition: its cursor, and the runs whose turn it is. Changes are conditional on `revision`.
CREATE TABLE IF NOT EXISTS tranche_schedule (
  job_name VARCHAR(100) NOT NULL PRIMARY KEY,
  revision BIGINT NOT NULL,
  state    {text} NOT NULL
) {options};

-- One row for each event and channel. The first five columns are those that Debezium's outbox router reads:
-- `aggregatetype` is the channel, `aggregateid` the job's name, and `payload` a CloudEvent.
-- `state` is pending, delivered, dead or external.
CREATE TABLE IF NOT EXISTS tranche_outbox (
  id              VARCHAR(36) NOT NULL PRIMARY KEY,
  aggregatetype   VARCHAR(255) NOT NULL,
  aggregateid     VARCHAR(255) NOT NULL,
  type            VARCHAR(255) NOT NULL,
  payload         {text} NOT NULL,
  namespace       VARCHAR(63) NOT NULL,
  created_at      {timestamp} NOT NULL,
  state           VARCHAR(10) NOT NULL,
  attempts        BIGINT NOT NULL,
  next_attempt_at {timestamp} NOT NULL,
  leased_until    {timestamp},
  last_error      {text}
) {options};
CREATE INDEX tranche_outbox_by_turn ON tranche_outbox (state, aggregatetype, next_attempt_at);

-- What was asked of each instance, in the order of `revision`. `action` is Start, Rerun, Restart, Resume, Stop or
-- Abandon. `actor` is NULL where Kubernetes does not tell, and `batch_job` for `tranche run`.
CREATE TABLE IF NOT EXISTS tranche_journal (
  job_instance_id  BIGINT NOT NULL,
  revision         BIGINT NOT NULL,
  action           VARCHAR(10) NOT NULL,
  job_execution_id BIGINT NOT NULL,
  namespace        VARCHAR(63) NOT NULL,
  job_name         VARCHAR(100) NOT NULL,
  batch_job        VARCHAR(253),
  recorded_at      {timestamp} NOT NULL,
  actor            VARCHAR(255),
  detail           VARCHAR(255) NOT NULL,
  PRIMARY KEY (job_instance_id, revision, action)
) {options};
CREATE INDEX tranche_journal_by_time ON tranche_journal (namespace, recorded_at);

-- 1 once retention has reduced the instance to the fact that it is over.
ALTER TABLE tranche_run ADD COLUMN purged BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tranche_runs_to_purge ON tranche_run (purged, phase, ended_at);
