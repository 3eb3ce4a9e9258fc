{{/* What a decision reads. */}}
{{- define "podplacer.readRules" -}}
- apiGroups: [""]
  resources: [namespaces, nodes, replicationcontrollers]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch]
{{- range include "podplacer.kinds" . | fromJsonArray }}
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}]
  verbs: [get, list, watch]
{{- end }}
{{- range .Values.ownerKinds }}
- apiGroups: [{{ quote .apiGroup }}]
  resources: {{ toJson .resources }}
  verbs: [get]
{{- end }}
{{- end }}

{{/* The body of a binding. Takes: the role's kind, its name, the account. */}}
{{- define "podplacer.binding" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 0 }}, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: {{ index . 2 }}, namespace: podplacer-system}
{{- end }}

{{/* A ClusterRoleBinding and a RoleBinding. Takes: the roles' name, the account. */}}
{{- define "podplacer.bindings" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "podplacer.clusterMetadata" (first .) | nindent 2 }}
{{ include "podplacer.binding" (prepend . "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podplacer.metadata" (first .) | nindent 2 }}
{{ include "podplacer.binding" (prepend . "Role") }}
{{- end }}

{{/* Some verbs on our two configurations, and on no other. */}}
{{- define "podplacer.configurationRules" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [zzz-podplacer]
  verbs: [{{ . }}]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [podplacer]
  verbs: [{{ . }}]
{{- end }}
