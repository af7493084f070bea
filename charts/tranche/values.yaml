image:
  # Required. The operator and the workers run this one image.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for the operator's own pod. Workers use those of their service account or podTemplate.
  pullSecrets: []

# More than one needs repository.urlSecret. All of them serve workers; one leads.
replicas: 1

repository:
  # A Secret in this namespace whose key `url` is a postgres: or mysql: URL. If empty, SQLite on a volume.
  urlSecret: ""
  # The SQLite volume. It is kept when the release is uninstalled.
  volume:
    size: 5Gi
    # The cluster's default class if empty.
    storageClassName: ""
  # How long the history of a completed or abandoned instance stays. For ever if empty.
  retention: 400d

notifications:
  # builtin, or external for a relay of your own, such as Debezium, on the table tranche_outbox.
  relay: builtin
  # - name: ops
  #   type: webhook           # or slack
  #   urlSecret: ops-webhook  # in this namespace, with the key `url`, and for a webhook `signingKey`
  #   namespaces: [payments]  # all if not given
  channels: []
  # An event is dead after this many attempts. The wait between them doubles from backoff to maxBackoff.
  attempts: 40
  backoff: 2s
  maxBackoff: 1h
  # For one attempt.
  timeout: 10s
  # How long a delivered or dead event stays in the outbox.
  keep: 7d

workers:
  # A worker that has not reported for this long is replaced.
  silence: 20s
  # How long the Job and pod of a completed attempt stay.
  keepCompleted: 60s

# The only namespaces that the operator serves and has rights in. They must exist. All if empty.
watchNamespaces: []

history:
  # Who may reach the operator through the API server, as `tranche history` and `tranche ui` do. What each of them
  # then sees is decided by their rights in the namespace that they ask about.
  groups: ["system:authenticated"]

# Admits only workers, and these NetworkPolicy peers, to the operator's pods.
networkPolicy:
  enabled: false
  # For the history and the dashboard: the API server's addresses, and any ingress controller.
  historyFrom: []
  metricsFrom: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  grafanaDashboard: false
  # Added to all three, for Prometheus' selectors.
  labels: {}

# error, warn, info, debug or trace, or a filter such as info,tranche=debug.
logLevel: info

crds:
  # Set to false if the CustomResourceDefinition is applied separately.
  install: true

# For the operator's pod.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
