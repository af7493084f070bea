# Every part is one of main.rs. The files go into the current folder.
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: vouchers
spec:
  parameters:
    - {name: count, type: long, value: 110}
  steps:
    - name: prepare
      custom: {name: make-folder}
    - name: issue
      partition:
        custom: {name: blocks, config: {size: 55}}
      chunk:
        size: 22
        reader:
          custom: {name: serials}
        processors:
          - custom: {name: check-digit}
        skip: {limit: 1000, errors: [validation]}
        writers:
          - custom: {name: print-file}
