{{- /* A template, because Helm never upgrades crds/. It is kept, because deleting it would delete every BatchJob. */}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/batchjobs.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
{{- end }}
