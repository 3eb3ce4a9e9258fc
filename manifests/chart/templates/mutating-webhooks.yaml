{{- $keys := concat (include "podplacer.burstLabels" . | fromJsonArray) (list "podplacer.io/hybrid" "podplacer.io/pool") }}
{{- $webhook := dict "root" . "path" "/mutate" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "podplacer.configurationMetadata" (dict "root" . "name" "zzz-podplacer") | nindent 2 }}
# The selectors for pods are disjoint, so a pod costs one call.
webhooks:
  {{- range $position, $key := $keys }}
  {{- $name := print (include "podplacer.keyName" $key) "-pods" }}
  {{- include "podplacer.webhook" (merge (dict "name" $name "onFailure" "Fail") $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "pods" | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: {{ $key }}, operator: Exists}
        {{- range slice $keys 0 $position }}
        - {key: {{ . }}, operator: DoesNotExist}
        {{- end }}
  {{- end }}
  {{- include "podplacer.webhook" (merge (dict "name" "other-pods" "onFailure" .Values.otherPods.failurePolicy) $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "pods" | nindent 4 }}
    objectSelector:
      matchExpressions:
        {{- range $keys }}
        - {key: {{ . }}, operator: DoesNotExist}
        {{- end }}
  # Before it removes a pod, the controller adds this label in a dry run, to see that we answer.
  {{- include "podplacer.webhook" (merge (dict "name" "probe" "onFailure" "Ignore") $webhook) | nindent 2 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
    objectSelector:
      matchExpressions:
        - {key: podplacer.io/probe, operator: In, values: [sent]}
  {{- if not (has "nodes" .Values.disable) }}
  {{- include "podplacer.webhook" (merge (dict "name" "new-nodes" "onFailure" "Ignore") $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "nodes" | nindent 4 }}
  {{- end }}
