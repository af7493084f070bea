# Three branches post a day's ledger at the same time. If one fails, or the ledger does not reconcile, the day's
# entries are taken out again, and a restart posts them afresh. Data: seller-settlement.sql.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: seller-settlement
spec:
  parameters:
    - {name: day, type: date, value: "2026-01-31"}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: sales
      after: []
      partition:
        hash: {column: seller_id, gridSize: 2}
      chunk:
        reader:
          sql:
            connection: shop
            query: SELECT sale_id, seller_id, amount FROM sales WHERE sold_on = :day
            key: [sale_id]
        processors:
          - select: ":day AS day, seller_id, 'sale' AS kind, amount"
        writers:
          - table: {connection: shop, name: ledger}
    - name: fees
      after: []
      chunk:
        reader:
          sql:
            connection: shop
            query: SELECT sale_id, seller_id, amount FROM sales WHERE sold_on = :day
            key: [sale_id]
        processors:
          - select: ":day AS day, seller_id, 'fee' AS kind, -round(amount * 0.03, 2) AS amount"
        writers:
          - table: {connection: shop, name: ledger}
    - name: refunds
      after: []
      chunk:
        reader:
          sql:
            connection: shop
            query: SELECT refund_id, seller_id, amount FROM refunds WHERE refunded_on = :day
            key: [refund_id]
        processors:
          - select: ":day AS day, seller_id, 'refund' AS kind, -amount AS amount"
        writers:
          - table: {connection: shop, name: ledger}
    - name: reconcile
      after: [sales, fees, refunds]
      check:
        connection: shop
        query: |
          SELECT (SELECT sum(amount) FROM ledger WHERE day = :day AND kind <> 'fee') AS posted,
                 (SELECT amount FROM bank_statement WHERE day = :day) AS received
        rule: posted = received
        message: "the ledger has ${posted} for ${day}, but the bank received ${received}"
    - name: pay
      sql:
        connection: shop
        statements:
          - INSERT INTO payout SELECT day, seller_id, sum(amount) FROM ledger WHERE day = :day GROUP BY day, seller_id
    - name: take-back
      after: [sales, fees, refunds, reconcile]
      outcome: failure
      undoes: [sales, fees, refunds]
      sql:
        connection: shop
        statements:
          - DELETE FROM ledger WHERE day = :day
