{{/* Short enough that every suffix still fits in 63 characters. */}}
{{- define "tranche.name" -}}
{{- contains "tranche" .Release.Name | ternary .Release.Name (printf "%s-tranche" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "tranche.selector" -}}
app.kubernetes.io/name: tranche
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tranche.labels" -}}
{{ include "tranche.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of an object that is named after the release. */}}
{{- define "tranche.metadata" -}}
name: {{ include "tranche.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "tranche.labels" . | nindent 2 }}
{{- end -}}

{{- define "tranche.clusterMetadata" -}}
name: {{ .name }}
labels: {{- include "tranche.labels" .root | nindent 2 }}
{{- end -}}

{{/* Gives the ServiceAccount `name` the ClusterRole of the same name, in the namespaces that the operator serves. */}}
{{- define "tranche.bindWhereWatched" -}}
{{- range .root.Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty . | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  {{- if . }}
  name: {{ $.name }}-watched
  namespace: {{ quote . }}
  {{- else }}
  name: {{ $.name }}
  {{- end }}
  labels: {{- include "tranche.labels" $.root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.name }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end -}}

{{- define "tranche.image" -}}
{{- required "set image.repository to where you pushed or loaded the image" .Values.image.repository -}}
:{{- .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}
