{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer" | nindent 2 }}
description: Other pods wait for podplacer, so its own come first.
value: 1000000000
{{- end }}
