-- Data for fan-out.yaml, on PostgreSQL or MySQL.
DROP TABLE IF EXISTS balances;
DROP TABLE IF EXISTS payouts;

CREATE TABLE balances (seller_id bigint PRIMARY KEY, gross numeric(12, 2) NOT NULL);
CREATE TABLE payouts (seller_id bigint NOT NULL, net numeric(12, 2) NOT NULL);

INSERT INTO balances VALUES (1, 100.00), (2, 20000.00);
