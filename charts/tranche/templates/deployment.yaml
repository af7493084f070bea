{{- $embedded := not .Values.repository.urlSecret }}
{{- if and $embedded (gt (int .Values.replicas) 1) }}
{{- fail "replicas > 1 needs repository.urlSecret: the default SQLite repository serves one pod" }}
{{- end }}
{{- $secrets := dict }}
{{- range .Values.notifications.channels }}
{{- if hasKey $secrets .name }}
{{- fail (printf "notifications.channels has the name %q twice" .name) }}
{{- end }}
{{- $_ := set $secrets .name .urlSecret }}
{{- end }}
{{- $relayed := ternary .Values.notifications.channels list (eq .Values.notifications.relay "builtin") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tranche.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $embedded }}
  # The old pod lets go of the volume before the new one opens it.
  strategy: {type: Recreate}
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- end }}
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tranche.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tranche.name" . }}
      # A Service named tranche would add TRANCHE_* variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "tranche.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [operator]
          env:
            - name: TRANCHE_REPOSITORY
              {{- if $embedded }}
              value: sqlite:/var/lib/tranche/repository.db
              {{- else }}
              valueFrom:
                secretKeyRef: {name: {{ .Values.repository.urlSecret | quote }}, key: url}
              {{- end }}
            - {name: TRANCHE_NAME, value: {{ include "tranche.name" . | quote }}}
            - {name: TRANCHE_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: TRANCHE_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: TRANCHE_WORKER_IMAGE, value: {{ include "tranche.image" . | quote }}}
            - {name: TRANCHE_WORKER_PULL_POLICY, value: {{ .Values.image.pullPolicy }}}
            - {name: TRANCHE_WORKER_SILENCE, value: {{ .Values.workers.silence | quote }}}
            - {name: TRANCHE_KEEP_COMPLETED, value: {{ .Values.workers.keepCompleted | quote }}}
            - {name: TRANCHE_NOTIFICATIONS, value: {{ toJson .Values.notifications | quote }}}
            {{- with .Values.repository.retention }}
            - {name: TRANCHE_RETENTION, value: {{ quote . }}}
            {{- end }}
            - {name: TRANCHE_LOG, value: {{ .Values.logLevel | quote }}}
            {{- with .Values.watchNamespaces }}
            - {name: TRANCHE_WATCH_NAMESPACES, value: {{ join "," . | quote }}}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $channel := $relayed }}
            - {name: channel-{{ $index }}, mountPath: /etc/tranche/channels/{{ $channel.name }}, readOnly: true}
            {{- end }}
            {{- if $embedded }}
            - {name: repository, mountPath: /var/lib/tranche}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- range $index, $channel := $relayed }}
        # Optional, so that a missing Secret holds up only its own channel.
        - name: channel-{{ $index }}
          secret:
            secretName: {{ required (printf "channel %q needs urlSecret" $channel.name) $channel.urlSecret | quote }}
            optional: true
        {{- end }}
        {{- if $embedded }}
        - {name: repository, persistentVolumeClaim: {claimName: {{ include "tranche.name" . }}}}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- if gt (int .Values.replicas) 1 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tranche.selector" . | nindent 14 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
