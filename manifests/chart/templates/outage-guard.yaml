{{- if and (not (has "PlacementQuota" .Values.disable)) (eq .Values.ordering "strict") (eq .Values.mode "enforce") }}
# The server labels every pod that a quota covers. One that lacks the label came while the server was down,
# and the API server itself refuses it if it could enter the quota's pool.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-quotas" | nindent 2 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: podplacer.io/v1alpha1, kind: PlacementQuota}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, podplacer-system, podplacer-placeholders]}
    # For a pod with any of these labels, a webhook fails closed.
    objectSelector:
      matchExpressions:
        {{- range concat (include "podplacer.burstLabels" . | fromJsonArray) (list "podplacer.io/hybrid" "podplacer.io/pool" "podplacer.io/quota") }}
        - {key: {{ . }}, operator: DoesNotExist}
        {{- end }}
  matchConditions:
    - name: the-quota-has-a-guard
      expression: params.?status.?outageGuard.hasValue()
    {{- include "podplacer.quotaEntryConditions" . | nindent 4 }}
    - name: not-a-kubelet
      expression: |-
        !('system:nodes' in request.userInfo.?groups.orValue([]))
  variables:
    - name: labels
      expression: namespaceObject.metadata.labels
    - name: isCovered
      expression: |-
        params.status.outageGuard.namespaceExpressions.all(wanted,
          (wanted.operator in ['In', 'Exists']) == (wanted.key in variables.labels && (
            wanted.operator in ['Exists', 'DoesNotExist'] || variables.labels[wanted.key] in wanted.values)))
    - name: tolerations
      expression: |-
        object.spec.?tolerations.orValue([])
    # Too many tolerations would use up the expression's budget, and it would fail open.
    - name: couldEnter
      expression: |-
        object.spec.?nodeName.orValue('') in params.status.outageGuard.?nodeNames.orValue([])
        || size(variables.tolerations) > 256
        || params.status.outageGuard.taintSets.exists(taints, taints.all(taint,
          variables.tolerations.exists(toleration,
            (!has(toleration.key) || toleration.key == taint.key)
            && (!has(toleration.effect) || toleration.effect == taint.effect)
            && (toleration.?operator.orValue('Equal') != 'Equal'
              || !has(taint.value) || toleration.?value.orValue('') == taint.value))))
  validations:
    - expression: "!variables.isCovered || !variables.couldEnter"
      reason: Forbidden
      messageExpression: |-
        'PlacementQuota ' + params.metadata.name + ' limits the pool ' + params.spec.pool
        + ', which this pod could enter by its tolerations or its nodeName, and the podplacer server did not answer;'
        + ' create it again once that is back, or ask a member of podplacer:pool-admins'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "podplacer.clusterMetadata" "podplacer-quotas" | nindent 2 }}
spec:
  policyName: podplacer-quotas
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
