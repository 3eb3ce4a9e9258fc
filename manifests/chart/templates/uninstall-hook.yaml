{{- define "podplacer.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
# The account exists only while a release is being deleted.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podplacer.metadata" "podplacer-uninstall" | nindent 2 }}
  {{- include "podplacer.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-uninstall" | nindent 2 }}
  {{- include "podplacer.hook" 0 | nindent 2 }}
rules:
  {{- include "podplacer.readRules" . | nindent 2 }}
  {{- include "podplacer.configurationRules" "get, delete" | nindent 2 }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-uninstall" | nindent 2 }}
  {{- include "podplacer.hook" 0 | nindent 2 }}
{{ include "podplacer.binding" (list "ClusterRole" "podplacer-uninstall" "podplacer-uninstall") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podplacer.metadata" "podplacer-uninstall" | nindent 2 }}
  {{- include "podplacer.hook" 1 | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "podplacer.podLabels" "uninstall" | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: podplacer-uninstall
      restartPolicy: Never
      {{- include "podplacer.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "podplacer.container" . | nindent 10 }}
          args:
            - uninstall
            - --yes
            {{- include "podplacer.disableArguments" . | indent 12 }}
          resources: {{ toJson .Values.controller.resources }}
