{{- $name := include "tranche.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tranche.metadata" . | nindent 2 }}
---
# No Secrets here: the kubelet hands a tenant's credentials straight to its workers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tranche.clusterMetadata" (dict "root" . "name" $name) | nindent 2 }}
rules:
  - {apiGroups: [tranche.dev], resources: [batchjobs], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [tranche.dev], resources: [batchjobs/status], verbs: [patch]}
  # For owner references that block deletion.
  - {apiGroups: [tranche.dev], resources: [batchjobs/finalizers], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
  # Patching removes the finalizer from the pods of container steps.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  # Only an Event tells why a Job's pod was refused.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  # To keep the end of a failed pod's log.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- include "tranche.bindWhereWatched" (dict "root" . "name" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tranche.clusterMetadata" (dict "root" . "name" (print $name "-reviews")) | nindent 2 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "tranche.clusterMetadata" (dict "root" . "name" (print $name "-reviews")) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-reviews}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "tranche.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit `create` to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-tls], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "tranche.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
