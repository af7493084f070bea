# Waits for a partner's price list and loads it. Bad rows become dead letters. The table: partner-feed.sql.
#   tranche run partner-feed.yaml --connection shop=URL -p folder=.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: partner-feed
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
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: partner-inbox}}
      containers:
        - name: worker
          volumeMounts:
            - {name: data, mountPath: /data}
  steps:
    - name: arrive
      timeout: 6h
      wait:
        file: {path: "${folder}/prices-${day:%Y%m%d}.csv"}
    - name: load
      chunk:
        reader:
          # The header gives the names and the delimiter, and the table gives the types.
          file:
            path: ${folder}/prices-${day:%Y%m%d}.csv
            decimalSeparator: ","
            thousandsSeparator: "."
            dateFormat: "%d.%m.%Y"
        processors:
          - validate: {rule: price > 0, message: "the price is ${price}"}
        writers:
          - table: {connection: shop, name: partner_price}
        skip: {limit: 100}
