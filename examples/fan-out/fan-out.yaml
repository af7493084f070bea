# One step writes a table, a file for the bank, and a topic for the large payouts. Data: fan-out.sql.
# The table and the file get each payout exactly once. After a crash, the topic may get one again, under the same key.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: fan-out
spec:
  parameters:
    - {name: day, type: date, value: "2026-01-31"}
    - {name: folder, value: /exports, identifying: false}
  connections:
    - name: bus
      url: kafka://kafka:9092
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  podTemplate:
    spec:
      securityContext: {fsGroup: 65532}
      containers:
        - name: worker
          volumeMounts:
            - {name: exports, mountPath: /exports}
      volumes:
        - name: exports
          persistentVolumeClaim: {claimName: exports}
  steps:
    - name: pay
      chunk:
        delivery: atLeastOnce
        reader:
          sql:
            connection: shop
            query: SELECT seller_id, gross FROM balances
            key: [seller_id]
        processors:
          - select: seller_id, round(gross * 0.97, 2) AS net
        writers:
          - table: {connection: shop, name: payouts}
          - file:
              path: ${folder}/payouts-${day:%Y%m%d}.csv
          - kafka:
              connection: bus
              topic: large-payouts
              key: ${day}/${seller_id}
            when: net >= 10000
