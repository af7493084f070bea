# Remote chunking: one worker reads and writes, and a pool of pods behind a Service does the heavy work, a chunk to a
# request. The pool is pool.yaml and scorer.py. Data: remote-chunking.sql.
# A crash may have a chunk scored twice, but each score is written once.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: remote-chunking
spec:
  parameters:
    - {name: pool, value: "http://scorer", identifying: false}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: score
      chunk:
        delivery: atLeastOnce
        size: 500
        concurrency: 8
        reader:
          sql:
            connection: shop
            query: SELECT payment_id, cents FROM payments
            key: [payment_id]
        processors:
          - http: {url: "${pool}/score", batch: true, into: verdict, timeout: 2m}
          - select: payment_id, CAST(verdict ->> 'score' AS bigint) AS score
        writers:
          - table: {connection: shop, name: risk}
        skip: {limit: 100, errors: [rejected]}
