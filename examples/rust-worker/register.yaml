# The worker of main.rs on a cluster. The database has: CREATE TABLE voucher (code text PRIMARY KEY)
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: register
spec:
  parameters:
    - {name: count, type: long, value: 110}
  connections:
    - name: shop
      urlFrom:
        secretKeyRef: {name: shop-db, key: url}
      passwordFrom:
        secretKeyRef: {name: shop-db, key: password}
  podTemplate:
    spec:
      containers:
        - {name: worker, image: "registry.example.com/rust-worker:1"}
  steps:
    - name: issue
      partition:
        custom: {name: blocks, config: {size: 55}}
      chunk:
        delivery: atLeastOnce
        reader:
          custom: {name: serials}
        processors:
          - custom: {name: check-digit}
        skip: {limit: 1000, errors: [validation]}
        writers:
          - custom: {name: register, connections: [shop]}
