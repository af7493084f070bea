{{- /* Each role has the rules of those before it, so it can also be bound by itself. */}}
{{- range $role := list "view" "edit" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tranche.name" $ }}-{{ $role }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - {apiGroups: [tranche.dev], resources: [batchjobs, batchjobs/status], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get, list]}
  {{- if ne $role "view" }}
  # Skipped records. Only the operator knows this subresource, and asks for it.
  - {apiGroups: [tranche.dev], resources: [batchjobs/deadletters], verbs: [get]}
  - {apiGroups: [tranche.dev], resources: [batchjobs], verbs: [create, update, patch, delete, deletecollection]}
  {{- end }}
  {{- if eq $role "admin" }}
  - {apiGroups: [tranche.dev], resources: [batchjobs/status], verbs: [update, patch]}
  {{- end }}
{{- end }}
