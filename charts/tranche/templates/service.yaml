apiVersion: v1
kind: Service
metadata: {{- include "tranche.metadata" . | nindent 2 }}
spec:
  selector: {{- include "tranche.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: http}
