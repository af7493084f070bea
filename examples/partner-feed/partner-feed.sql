-- The table for partner-feed.yaml, on any of the databases.
DROP TABLE IF EXISTS partner_price;

CREATE TABLE partner_price (
  sku varchar(10) NOT NULL,
  product_name varchar(100) NOT NULL,
  price decimal(12,2) NOT NULL,
  valid_from date NOT NULL
);
