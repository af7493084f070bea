CREATE TABLE orders (id bigint PRIMARY KEY, amount numeric(24, 2) NOT NULL);
CREATE TABLE fee (order_id bigint NOT NULL, fee numeric(24, 2) NOT NULL, net numeric(24, 2) NOT NULL);

-- The amounts have more digits than a double holds.
INSERT INTO orders SELECT n, 12345678901234567890.01 + n * 0.37 FROM generate_series(1, 2000) n;
INSERT INTO orders VALUES (2001, 0), (2002, -5);
