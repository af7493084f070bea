# The settlement with nothing to set up. It makes its own orders, in shop.db in the working directory:
#   tranche run examples/settlement-sqlite.yaml
# Kill it at any moment and run it again. The last step checks that every order was settled exactly once.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: settlement-sqlite
spec:
  parameters:
    - {name: orders, type: long, value: 100000}
  connections:
    - {name: shop, url: "sqlite:shop.db?mode=rwc"}
  steps:
    - name: make-orders
      sql:
        connection: shop
        statements:
          - DROP TABLE IF EXISTS orders
          - DROP TABLE IF EXISTS settlement
          - |
            CREATE TABLE orders (order_id integer PRIMARY KEY, customer_id int NOT NULL,
              amount numeric(12, 2) NOT NULL, status text NOT NULL, ordered_at timestamp NOT NULL)
          # No unique key, so a row written twice would show. SQLite keeps a decimal exact only as text.
          - |
            CREATE TABLE settlement (order_id bigint NOT NULL, customer_id int NOT NULL, settle_date date NOT NULL,
              gross_amount text NOT NULL, fee_rate text NOT NULL, fee_amount text NOT NULL, net_amount text NOT NULL)
          - |
            WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :orders)
            INSERT INTO orders
            SELECT n, (n - 1) % 1000 + 1, (1000 + n * 7919 % 999001) / 100.0,
                   CASE WHEN n % 10 <= 6 THEN 'COMPLETED' ELSE 'CANCELLED' END,
                   datetime('2026-01-01', (n % 180) || ' days', (n % 86400) || ' seconds')
            FROM numbers
    - name: settle
      partition:
        range: {column: order_id, gridSize: 8}
        parallelism: 4
      chunk:
        size: 1000
        reader:
          sql:
            connection: shop
            query: SELECT order_id, customer_id, amount, ordered_at FROM orders WHERE status = 'COMPLETED'
            key: [order_id]
        processors:
          - select: |
              order_id,
              customer_id,
              CAST(ordered_at AS date) AS settle_date,
              amount AS gross_amount,
              CASE customer_id % 4
                WHEN 0 THEN 0.0350 WHEN 1 THEN 0.0300 WHEN 2 THEN 0.0250 ELSE 0.0200
              END AS fee_rate,
              round(amount * fee_rate, 2) AS fee_amount,
              amount - fee_amount AS net_amount
        writers:
          - table: {connection: shop, name: settlement}
    - name: reconcile
      check:
        connection: shop
        query: |
          SELECT count(*) AS settled, count(DISTINCT order_id) AS different,
                 (SELECT count(*) FROM orders WHERE status = 'COMPLETED') AS due
          FROM settlement
        rule: settled = due AND different = due
        message: "${due} orders are due, but there are ${settled} settlements of ${different} orders"
