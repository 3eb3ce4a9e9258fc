# No image is published: build the Dockerfile, push the result, and name it here.
image:
  repository: podplacer
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# enforce, or audit: change and deny nothing, and report what would have been done.
mode: enforce
# strict, or soft: no controller, no gates, and preferences in place of order and caps.
ordering: strict
# Inputs to leave to a vendor's add-on: burst-label, or a policy kind such as ScheduleProfile.
disable: []
# Timings for plans that set none, such as 90s or 5m.
waitFor: ""
returnAfter: ""

# Who may remove a node's protected keys, beside podplacer:pool-admins and the controller.
guard:
  users: []
  groups: []

# Pods with none of our labels, outside fenced namespaces. With Fail, an outage stops them too.
otherPods:
  failurePolicy: Ignore

timeoutSeconds:
  failClosed: 10
  failOpen: 3

# More kinds of owner whose labels count, such as {apiGroup: argoproj.io, resources: [rollouts]}.
ownerKinds: []

certificates:
  # self: the server makes and rotates them. cert-manager: it does. secret: you do.
  mode: self
  secretName: podplacer-tls
  # For mode secret: the PEM of the CA that signed the Secret's certificate.
  caBundle: ""

# Use "[::]" in an IPv6 cluster.
bindAddress: 0.0.0.0
# An existing class to use in place of the chart's own.
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

server:
  replicas: 2
  workers: 1
  port: 8443
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

controller:
  replicas: 2
  port: 8080
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# Both need the Prometheus operator's CRDs.
monitoring:
  serviceMonitor: false
  alerts: false
  # Labels by which your Prometheus selects them.
  labels: {}
