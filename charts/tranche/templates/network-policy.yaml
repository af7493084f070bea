{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tranche.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: tranche}
          {{- with .Values.watchNamespaces }}
          namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
          {{- else }}
          namespaceSelector: {}
          {{- end }}
        {{- range .Values.networkPolicy.historyFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: http}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
