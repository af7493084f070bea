# The pods that remote-chunking.yaml calls. Give them their program first:
#   kubectl create configmap scorer --from-file=scorer.py
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scorer
spec:
  replicas: 4
  selector:
    matchLabels: {app: scorer}
  template:
    metadata:
      labels: {app: scorer}
    spec:
      containers:
        - name: scorer
          image: python:3-slim
          command: [python3, /app/scorer.py, 0.0.0.0, "8080"]
          readinessProbe:
            tcpSocket: {port: 8080}
          volumeMounts:
            - {name: app, mountPath: /app}
      volumes:
        - name: app
          configMap: {name: scorer}
---
apiVersion: v1
kind: Service
metadata:
  name: scorer
spec:
  selector: {app: scorer}
  ports:
    - {port: 80, targetPort: 8080}
