# A large payout stops for approval; a small one goes straight through. Data: approval-gate.sql.
# To approve it, raise spec.restarts, or give `tranche run` the same command again.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: approval-gate
spec:
  parameters:
    - {name: batch, type: long, value: 1, rule: ":batch > 0"}
    - {name: threshold, type: long, value: 1000000, identifying: false}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: total
      sql:
        connection: shop
        export: true
        statements:
          - SELECT count(*) AS transfers, sum(cents) AS cents FROM transfer WHERE batch = :batch
    - name: approve
      when: ":context.cents > :threshold"
      pause:
        message: "batch ${batch} pays ${context.cents} cents in ${context.transfers} transfers, and needs approval"
    - name: release
      sql:
        connection: shop
        statements:
          - UPDATE transfer SET times_released = times_released + 1 WHERE batch = :batch
