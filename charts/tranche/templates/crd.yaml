{{- /* A template, because Helm never upgrades crds/. It is kept, because deleting it would delete every BatchJob. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/batchjobs.yaml" | fromYaml }}
{{- $operator := printf "%s/%s" .Release.Namespace (include "tranche.name" .) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "tranche.dev/operator" $operator) }}
{{- toYaml $crd }}
{{- end }}
