{{- define "podplacer.monitoringMetadata" -}}
name: podplacer
namespace: podplacer-system
labels: {{ merge (dict "app.kubernetes.io/name" "podplacer") .Values.monitoring.labels | toJson }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "podplacer.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podplacer
  endpoints:
    - port: https
      scheme: https
      tlsConfig:
        serverName: podplacer.podplacer-system.svc
        ca:
          secret: {name: {{ quote .Values.certificates.secretName }}, key: ca.crt}
    - port: http
      honorLabels: true  # a series' namespace is its policy's, not ours
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "podplacer.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    {{- range (.Files.Get "alerts.yaml" | fromYaml).groups }}
    {{- if or (eq .name "podplacer-server") (eq $.Values.ordering "strict") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
