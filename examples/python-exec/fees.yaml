# kubectl create configmap fees --from-file=fees.py; kubectl apply -f fees.yaml
# Or, in this folder: tranche run fees.yaml --connection shop=URL
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: fees
spec:
  parameters:
    - {name: rate, type: decimal, value: "0.029"}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
  steps:
    - name: fees
      chunk:
        reader:
          sql: {connection: shop, key: [id], query: "SELECT id, amount FROM orders"}
        processors:
          - exec: {image: "python:3.13-slim", command: [python3, fees.py]}
        skip: {limit: 10, errors: [validation]}
        writers:
          - table: {connection: shop, name: fee}
      podTemplate:
        spec:
          containers:
            - name: worker
              workingDir: /app
              volumeMounts: [{name: app, mountPath: /app}]
          volumes: [{name: app, configMap: {name: fees}}]
