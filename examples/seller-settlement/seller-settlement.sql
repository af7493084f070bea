-- Data for seller-settlement.yaml, on PostgreSQL: 3,000 sales and 300 refunds of 20 sellers, on one day.
DROP TABLE IF EXISTS sales, refunds, bank_statement, ledger, payout;

CREATE TABLE sales (sale_id bigint PRIMARY KEY, seller_id int NOT NULL, sold_on date NOT NULL, amount numeric(12, 2) NOT NULL);
CREATE TABLE refunds (refund_id bigint PRIMARY KEY, seller_id int NOT NULL, refunded_on date NOT NULL, amount numeric(12, 2) NOT NULL);
CREATE TABLE bank_statement (day date PRIMARY KEY, amount numeric(14, 2) NOT NULL);
CREATE TABLE ledger (day date NOT NULL, seller_id int NOT NULL, kind text NOT NULL, amount numeric(12, 2) NOT NULL);
CREATE TABLE payout (day date NOT NULL, seller_id int NOT NULL, amount numeric(14, 2) NOT NULL);

INSERT INTO sales SELECT n, n % 20, '2026-01-31', (500 + n * 7919 % 20000) / 100.0 FROM generate_series(1, 3000) n;
INSERT INTO refunds SELECT sale_id, seller_id, sold_on, amount FROM sales WHERE sale_id % 10 = 3;
INSERT INTO bank_statement SELECT '2026-01-31', (SELECT sum(amount) FROM sales) - (SELECT sum(amount) FROM refunds);
