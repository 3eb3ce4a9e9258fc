{{- $fences := list (dict "key" "podplacer.io/pool") (dict "key" "podplacer.io/hybrid" "except" (list "allow")) }}
{{- range include "podplacer.burstLabels" . | fromJsonArray }}
{{- $fences = append $fences (dict "key" . "except" (list "auto" "enforce" "localPrefer")) }}
{{- end }}
{{- $webhook := dict "root" . "path" "/validate" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "podplacer.configurationMetadata" (dict "root" . "name" "podplacer") | nindent 2 }}
webhooks:
  {{- range $fences }}
  {{- $name := print (include "podplacer.keyName" .key) "-fence" }}
  {{- include "podplacer.webhook" (merge (dict "name" $name "onFailure" "Fail" "fence" .) $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "pods" | nindent 4 }}
    matchConditions:
      {{- include "podplacer.notFromADaemonSet" . | nindent 6 }}
  {{- end }}
  {{- include "podplacer.webhook" (merge (dict "name" "workloads" "onFailure" "Ignore") $webhook) | nindent 2 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, replicationcontrollers]
        operations: [CREATE, UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs, jobs]
        operations: [CREATE, UPDATE]
  {{- include "podplacer.webhook" (merge (dict "name" "policies" "onFailure" "Ignore") $webhook) | nindent 2 }}
    rules:
      {{- range include "podplacer.kinds" . | fromJsonArray }}
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        resources: [{{ .plural }}]
        operations: [CREATE, UPDATE]
      {{- end }}
  {{- if and (not (has "PlacementQuota" .Values.disable)) (eq .Values.ordering "strict") }}
  # Only a quota marks pods, so with none these are never called.
  {{- include "podplacer.webhook" (merge (dict "name" "quota-entry" "onFailure" "Fail") $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "pods" | nindent 4 }}
    {{- include "podplacer.podsWithLabel" "podplacer.io/quota" | nindent 4 }}
    matchConditions:
      {{- include "podplacer.quotaEntryConditions" . | nindent 6 }}
  {{- include "podplacer.webhook" (merge (dict "name" "quota-guard" "onFailure" "Fail") $webhook) | nindent 2 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/resize, pods/status], operations: [UPDATE]}
    {{- include "podplacer.podsWithLabel" "podplacer.io/quota" | nindent 4 }}
    matchConditions:
      {{- include "podplacer.notAPoolAdmin" . | nindent 6 }}
      # A repeated toleration can be overwritten.
      - name: could-get-round-a-quota
        expression: |-
          !object.metadata.?labels[?'podplacer.io/quota'].hasValue()
          || {{ include "podplacer.isResize" . | indent 10 | trim }}
          || !has(oldObject.spec.nodeName) && (
            object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([])
            || {{ include "podplacer.isGated" "oldObject" }}
            && !{{ include "podplacer.isGated" "object" }})
  # At /validate the server cannot tell a call for a fence from one for a quota, and trusts its cache about
  # a pod that it marked as unfenced. These are called only while that cache is behind.
  {{- range $fences }}
  {{- $name := print "quota-" (include "podplacer.keyName" .key) "-fence" }}
  {{- include "podplacer.webhook" (merge (dict "name" $name "path" "/validate-fence" "onFailure" "Fail" "fence" .) $webhook) | nindent 2 }}
    {{- include "podplacer.onCreate" "pods" | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: podplacer.io/quota, operator: In, values: [unfenced]}
    matchConditions:
      {{- include "podplacer.notFromADaemonSet" . | nindent 6 }}
  {{- end }}
  {{- end }}
  {{- if eq .Values.ordering "strict" }}
  {{- include "podplacer.webhook" (merge (dict "name" "cap-guard" "onFailure" "Fail") $webhook) | nindent 2 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/resize], operations: [UPDATE]}
    {{- include "podplacer.podsWithLabel" "podplacer.io/resource-cap" | nindent 4 }}
    matchConditions:
      {{- include "podplacer.notAPoolAdmin" . | nindent 6 }}
      - name: is-a-resize
        expression: |-
          {{- include "podplacer.isResize" . | nindent 10 }}
  {{- end }}
  {{- if not (has "nodes" .Values.disable) }}
  {{- include "podplacer.webhook" (merge (dict "name" "node-guard" "onFailure" "Fail") $webhook) | nindent 2 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
    # Any other edit never reaches the server, so an outage blocks neither heartbeats nor the way out.
    matchConditions:
      {{- include "podplacer.notAPoolAdmin" . | nindent 6 }}
      - name: a-protected-key-changes
        expression: |-
          oldObject.metadata.?labels[?'alibabacloud.com/nodepool-type'].orValue('') == 'hybridcloud' && (
            ['alibabacloud.com/nodepool-type', 'alibabacloud.com/nodepool-id'].exists(key,
              {{- include "podplacer.labelLost" "key" | nindent 14 }})
            || oldObject.spec.?taints.orValue([]).exists(was,
              was.key == 'nodepool-type' && was.?value.orValue('') == 'hybridcloud' && was.effect == 'NoSchedule' &&
              {{- include "podplacer.taintLost" . | nindent 14 }})
          ) || oldObject.metadata.?annotations[?'podplacer.io/protected'].hasValue() && (
            oldObject.metadata.?annotations[?'podplacer.io/protected'] != object.metadata.?annotations[?'podplacer.io/protected']
            || oldObject.metadata.annotations['podplacer.io/protected'].split(',').exists(entry,
              entry.startsWith('label:') &&
              {{- include "podplacer.labelLost" "entry.substring(6)" | nindent 14 }}
              || oldObject.spec.?taints.orValue([]).exists(was,
                entry == 'taint:' + was.key + ':' + was.effect &&
                {{- include "podplacer.taintLost" . | nindent 16 }}))
          )
  {{- end }}
