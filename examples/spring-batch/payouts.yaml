# The image has a JRE, and in /app what `mvn package` leaves in target/app.
# The Secret names the operator's repository, which here holds the tables of payouts.sql too.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: payouts
spec:
  parameters:
    - {name: day, type: date, value: "2026-01-31"}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: pay
      attempts: {limit: 3}
      partition:
        range: {connection: shop, query: "SELECT id FROM orders", column: id, gridSize: 4}
      container:
        image: registry.example.com/payouts:1
        command: [java, -cp, "/app/*", example.Launcher]
        protocol: springBatch
        stepName: payoutStep
      podTemplate:
        spec:
          containers:
            - name: worker
              env:
                - name: JDBC_URL
                  valueFrom:
                    secretKeyRef: {name: shop-db, key: jdbcUrl}
