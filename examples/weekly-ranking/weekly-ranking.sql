-- Data for weekly-ranking.yaml, on PostgreSQL: 500 entities, with metrics for each day of 2026.
DROP TABLE IF EXISTS metrics, ranking_staging, ranking;

CREATE TABLE metrics (
  entity_id   bigint NOT NULL,
  metric_date date NOT NULL,
  view_count  int NOT NULL,
  like_count  int NOT NULL,
  sales_count int NOT NULL,
  PRIMARY KEY (metric_date, entity_id)
);

CREATE TABLE ranking_staging (
  instance_id   bigint NOT NULL,
  rank_position int NOT NULL,
  entity_id     bigint NOT NULL,
  score         bigint NOT NULL,
  PRIMARY KEY (instance_id, rank_position)
);

CREATE TABLE ranking (
  week          date NOT NULL,
  rank_position int NOT NULL,
  entity_id     bigint NOT NULL,
  score         bigint NOT NULL
);

INSERT INTO metrics
SELECT entity, date '2026-01-01' + day, (entity * 37 + day * 101) % 997, (entity * day) % 53, (entity + day) % 7
FROM generate_series(1, 500) entity, generate_series(0, 364) day;
