{{- if not .Values.repository.urlSecret }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "tranche.metadata" . | nindent 2 }}
  # It is the only record of which instances have completed.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.repository.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.repository.volume.size | quote }}}
{{- end }}
