# Each run loads the payments that have come since the last completed run, exactly once. Table: topic-to-table.sql.
# A message has the payment's id as its key, and a value such as {"amount": 19.90, "paidAt": "2026-01-31T12:00:00Z"}.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: topic-to-table
spec:
  connections:
    - name: bus
      url: kafka://kafka:9092
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: load
      chunk:
        reader:
          kafka:
            connection: bus
            topic: payments
            from: previous
            columns:
              - {name: payment_id, from: key}
              - {name: amount, type: decimal}
              - {name: paid_at, source: paidAt, type: timestamptz}
        writers:
          - table: {connection: shop, name: payments}
        skip: {limit: 100}
