{{- $name := "scheduleprofiles.scheduling.cci.io" }}
{{- if include "podplacer.shipsCrd" (list . "ScheduleProfile" $name) }}
{{ include "podplacer.crdHead" $name }}
spec:
  group: scheduling.cci.io
  scope: Namespaced
  names: {kind: ScheduleProfile, plural: scheduleprofiles, singular: scheduleprofile, shortNames: [sprof], categories: [podplacer]}
  versions:
    {{- range list "v1" "v2" }}
    - name: {{ . }}
      storage: {{ eq . "v2" }}
      {{- include "podplacer.policyVersion" . | nindent 6 }}
      schema:
        openAPIV3Schema:
          description: Places the pods that it selects on local nodes, on virtual nodes, or on both in order.
          type: object
          properties:
            spec:
              description: Unknown fields are kept, and the webhook names them in a warning.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                objectLabels:
                  description: The pods of this namespace that the profile governs.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    matchLabels:
                      {{- include "podplacer.labelMap" . | nindent 22 }}
                    matchExpressions:
                      {{- include "podplacer.vendorExpressions" . | nindent 22 }}
                strategy: {type: string, description: "enforce, auto or localPrefer."}
                location:
                  description: A cap and a scale-in priority for each side.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    {{- range list "local" "cci" }}
                    {{ . }}:
                      description: {{ if eq . "local" }}The cluster's own nodes.{{ else }}The virtual nodes.{{ end }}
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        maxNum: {type: integer, description: The most pods on this side. Set it on one side only.}
                        scaleDownPriority: {type: integer, description: From -100 to 100. The larger side loses its pods first.}
                    {{- end }}
                {{- if eq . "v2" }}
                virtualNodes:
                  description: The virtual nodes to use.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string, description: A PlacementPool's name. Any other means the burst pool.}
                {{- end }}
            status:
              {{- include "podplacer.policyStatus" . | nindent 14 }}
    {{- end }}
{{- end }}
