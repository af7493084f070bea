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

{{- define "tranche.image" -}}
{{- required "set image.repository to where you pushed or loaded the image" .Values.image.repository -}}
:{{- .Values.image.tag | default .Chart.AppVersion -}}
{{- end -}}
