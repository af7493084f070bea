-- Data for bank-transfers.yaml, on any of the databases.
DROP TABLE IF EXISTS payout;

CREATE TABLE payout (
  payout_id bigint PRIMARY KEY,
  account varchar(10) NOT NULL,
  holder varchar(100) NOT NULL,
  amount decimal(12,2) NOT NULL,
  due_on date NOT NULL
);

INSERT INTO payout VALUES
  (1, '0012345678', 'Kim Trading', 1250.50, '2026-01-31'),
  (2, '0098765432', 'Café Noël', 99.99, '2026-01-31'),
  (3, '0012345678', 'Kim Trading', 80.00, '2026-02-01'),
  (4, '1122334455', 'Lee & Sons', 30000.00, '2026-01-31');
