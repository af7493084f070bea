CREATE TABLE orders (id bigint PRIMARY KEY, amount decimal(12, 2) NOT NULL);
CREATE TABLE payout (order_id bigint NOT NULL, amount decimal(12, 2) NOT NULL CHECK (amount >= 0), paid_on date NOT NULL);
