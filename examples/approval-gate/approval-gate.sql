-- Data for approval-gate.yaml, on any of the databases: batch 1 is large, and batch 2 is small.
DROP TABLE IF EXISTS transfer;

CREATE TABLE transfer (batch int NOT NULL, cents bigint NOT NULL, times_released int NOT NULL);

INSERT INTO transfer VALUES (1, 900000, 0), (1, 600000, 0), (2, 2500, 0);
