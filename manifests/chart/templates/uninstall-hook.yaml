{{- define "podplacer.hook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
# Helm has deleted the webhooks by now, and this frees the pods that still wait. It deletes only the quotas'
# admission policy. It does nothing while podplacer is installed, because `helm template` prints hooks among the rest.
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
  {{- include "podplacer.configurationRules" "get" | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [podplacer-quotas]
    verbs: [delete]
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
  ttlSecondsAfterFinished: 600  # a Job cannot be changed, so one left by an apply would block the next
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
      {{- /* The chart's own class is gone with the release. */}}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "podplacer.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "podplacer.container" . | nindent 10 }}
          args:
            - uninstall
            - --if-removed
            {{- include "podplacer.settingsArguments" . | nindent 12 }}
          resources: {{ toJson .Values.controller.resources }}
