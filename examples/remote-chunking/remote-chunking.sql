-- Data for remote-chunking.yaml, on any of the databases.
DROP TABLE IF EXISTS payments;
DROP TABLE IF EXISTS risk;

CREATE TABLE payments (payment_id bigint PRIMARY KEY, cents bigint NOT NULL);
CREATE TABLE risk (payment_id bigint NOT NULL, score bigint NOT NULL);

INSERT INTO payments VALUES (1, 12500), (2, 990000), (3, 0), (4, -5);
