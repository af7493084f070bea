-- The table of topic-to-table.yaml, on PostgreSQL. It needs no unique key to get each payment once.
DROP TABLE IF EXISTS payments;

CREATE TABLE payments (payment_id text NOT NULL, amount numeric(12, 2) NOT NULL, paid_at timestamptz NOT NULL);
