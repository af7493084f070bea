{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tranche.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A repository outage must not also block the draining of nodes.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
{{- end }}
