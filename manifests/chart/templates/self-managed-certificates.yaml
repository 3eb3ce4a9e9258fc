{{- if eq .Values.certificates.mode "self" }}
# The server fills it in. Shipping it empty spares the server the right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  {{- include "podplacer.metadata" .Values.certificates.secretName | nindent 2 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-certificates" | nindent 2 }}
rules:
  {{- include "podplacer.configurationRules" "get, list, watch, update, patch" | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podplacer.metadata" "podplacer-certificates" | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote .Values.certificates.secretName }}]
    verbs: [get, list, watch, update, patch]
---
{{ include "podplacer.bindings" (list "podplacer-certificates" "podplacer-server") }}
{{- end }}
