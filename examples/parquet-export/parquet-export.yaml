# Exports a day's sales as Parquet, with the table's types. Data: parquet-export.sql.
#   tranche run parquet-export.yaml --connection shop=URL -p folder=.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: parquet-export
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
        - {name: data, persistentVolumeClaim: {claimName: lake}}
      containers:
        - name: worker
          volumeMounts:
            - {name: data, mountPath: /data}
  steps:
    - name: export
      chunk:
        reader:
          sql:
            connection: shop
            query: SELECT sale_id, sku, amount, coupon, sold_on FROM sale WHERE sold_on = :day
            key: [sale_id]
        writers:
          - file:
              path: ${folder}/day=${day}/sales.parquet
              compression: zstd
              ifExists: replace
