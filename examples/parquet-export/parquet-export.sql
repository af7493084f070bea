-- Data for parquet-export.yaml, on any of the databases.
DROP TABLE IF EXISTS sale;

CREATE TABLE sale (
  sale_id bigint PRIMARY KEY,
  sku varchar(10) NOT NULL,
  amount decimal(12,2) NOT NULL,
  coupon varchar(20),
  sold_on date NOT NULL
);

INSERT INTO sale VALUES
  (1, '00417', 1249.95, 'WINTER', '2026-01-31'),
  (2, '00418', 19.90, NULL, '2026-01-31'),
  (3, '00420', 34.50, NULL, '2026-01-31'),
  (4, '00418', 19.90, NULL, '2026-02-01');
