{{/* Schemas of the fields that a policy shares with a pod. */}}

{{- define "podplacer.tolerations" -}}
type: array
items:
  type: object
  properties:
    key: {type: string}
    operator: {type: string}
    value: {type: string}
    effect: {type: string, enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
    tolerationSeconds: {type: integer, format: int64}
{{- end }}

{{- define "podplacer.nodeTerm" -}}
type: object
properties:
  matchExpressions:
    {{- include "podplacer.expressions" "In, NotIn, Exists, DoesNotExist, Gt, Lt" | nindent 4 }}
  matchFields:
    {{- include "podplacer.expressions" "In, NotIn" | nindent 4 }}
{{- end }}

{{- define "podplacer.nodeAffinity" -}}
type: object
properties:
  requiredDuringSchedulingIgnoredDuringExecution:
    type: object
    required: [nodeSelectorTerms]
    properties:
      nodeSelectorTerms:
        type: array
        minItems: 1
        items:
          {{- include "podplacer.nodeTerm" . | nindent 10 }}
  preferredDuringSchedulingIgnoredDuringExecution:
    type: array
    items:
      type: object
      required: [weight, preference]
      properties:
        weight: {type: integer, minimum: 1, maximum: 100}
        preference:
          {{- include "podplacer.nodeTerm" . | nindent 10 }}
{{- end }}

{{- define "podplacer.podTerm" -}}
type: object
required: [topologyKey]
properties:
  topologyKey: {type: string, minLength: 1}
  labelSelector:
    {{- include "podplacer.labelSelector" . | nindent 4 }}
  namespaceSelector:
    {{- include "podplacer.labelSelector" . | nindent 4 }}
  namespaces: {type: array, items: {type: string}}
  matchLabelKeys: {type: array, items: {type: string}}
  mismatchLabelKeys: {type: array, items: {type: string}}
{{- end }}

{{- define "podplacer.podAffinity" -}}
type: object
properties:
  requiredDuringSchedulingIgnoredDuringExecution:
    type: array
    items:
      {{- include "podplacer.podTerm" . | nindent 6 }}
  preferredDuringSchedulingIgnoredDuringExecution:
    type: array
    items:
      type: object
      required: [weight, podAffinityTerm]
      properties:
        weight: {type: integer, minimum: 1, maximum: 100}
        podAffinityTerm:
          {{- include "podplacer.podTerm" . | nindent 10 }}
{{- end }}

{{- define "podplacer.spreadConstraints" -}}
type: array
items:
  type: object
  required: [maxSkew, topologyKey, whenUnsatisfiable]
  properties:
    maxSkew: {type: integer, format: int32, minimum: 1}
    topologyKey: {type: string, minLength: 1}
    whenUnsatisfiable: {type: string, enum: [DoNotSchedule, ScheduleAnyway]}
    labelSelector:
      {{- include "podplacer.labelSelector" . | nindent 6 }}
    matchLabelKeys: {type: array, items: {type: string}}
    minDomains: {type: integer, format: int32, minimum: 1}
    nodeAffinityPolicy: {type: string, enum: [Honor, Ignore]}
    nodeTaintsPolicy: {type: string, enum: [Honor, Ignore]}
  x-kubernetes-validations:
    - rule: "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'"
      message: minDomains needs whenUnsatisfiable to be DoNotSchedule
{{- end }}
