# kubectl create configmap pages --from-file=pages.sh; kubectl apply -f pages.yaml
# Or, in this folder: tranche run pages.yaml
apiVersion: tranche.dev/v1alpha1
kind: BatchJob
metadata:
  name: pages
spec:
  parameters:
    - {name: pages, type: long, value: 5}
  steps:
    - name: export
      attempts: {limit: 3}
      partition:
        values: [{region: north}, {region: south}]
      container:
        image: registry.example.com/curl-and-jq:1
        command: [sh, pages.sh]
        args: [echo, "exporting ${partition.region}, page"]
      podTemplate:
        spec:
          containers:
            - name: worker
              workingDir: /app
              volumeMounts: [{name: app, mountPath: /app}]
          volumes: [{name: app, configMap: {name: pages}}]
    - name: all-exported
      check: {rule: ":context.last_page = :pages"}
