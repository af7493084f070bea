{{- $name := include "tranche.name" . }}
{{- $reader := dict "root" . "name" (print $name "-reader") }}
{{- $callers := dict "root" . "name" (print $name "-history") }}
# The command line takes a short-lived token of this account for an administrator who has only a certificate.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tranche.clusterMetadata" $reader | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tranche.clusterMetadata" $reader | nindent 2 }}
rules:
  - {apiGroups: [tranche.dev], resources: [batchjobs, batchjobs/deadletters], verbs: [get]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- include "tranche.bindWhereWatched" $reader }}
{{- if .Values.history.groups }}
{{- $subjects := list }}
{{- range .Values.history.groups }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
---
# GET requests to the operator's Service, and no other. The operator checks each of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "tranche.clusterMetadata" $callers | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:{{ $name }}:https"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "tranche.clusterMetadata" $callers | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $callers.name }}}
subjects: {{ toJson $subjects }}
---
# The CustomResourceDefinition says where that Service is.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tranche.clusterMetadata" $callers | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [batchjobs.tranche.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "tranche.clusterMetadata" $callers | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $callers.name }}}
subjects: {{ toJson $subjects }}
{{- end }}
