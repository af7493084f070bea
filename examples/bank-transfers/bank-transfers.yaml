# Writes the day's payouts as one fixed-width file, whose trailer has the count and the total in cents.
# Four partitions write it, in order. Data: bank-transfers.sql.
#   tranche run bank-transfers.yaml --connection shop=URL -p folder=.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: bank-transfers
spec:
  parameters:
    - {name: day, type: date, value: "2026-01-31"}
    - {name: folder, value: /data, identifying: false}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  podTemplate:
    spec:
      securityContext: {fsGroup: 65532}  # lets the worker write to the volume
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: bank-outbox}}
      containers:
        - name: worker
          volumeMounts:
            - {name: data, mountPath: /data}
  steps:
    - name: export
      partition:
        range: {column: payout_id, gridSize: 4}
      chunk:
        reader:
          sql:
            connection: shop
            query: SELECT payout_id, account, holder, amount FROM payout WHERE due_on = :day
            key: [payout_id]
        processors:
          - select: "*, 'D' AS kind"
        writers:
          - file:
              path: ${folder}/transfers-${day:%Y%m%d}.txt
              format: fixed
              encoding: windows-1252
              lineEnding: crlf
              columns:
                - {name: kind, range: "1"}
                - {name: account, range: 2-11}
                - {name: holder, range: 12-31}
                - {name: amount, range: 32-44, pad: "0", impliedDecimals: 2}
              headerRecord: "'H', to_char(:day, 'YYYYMMDD'), rpad('EXAMPLE SHOP', 35)"
              trailerRecord: >-
                'T', to_char(count(*), 'FM00000000'), to_char(sum(amount) * 100, 'FM000000000000000'), repeat(' ', 20)
