apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podplacer.metadata" "podplacer-server" | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-server" | nindent 2 }}
rules:
  {{- include "podplacer.readRules" . | nindent 2 }}
  {{- include "podplacer.configurationRules" "get" | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podplacer.metadata" "podplacer-server" | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
{{ include "podplacer.bindings" (list "podplacer-server" "podplacer-server") }}
