# Pod affinity puts a pod in the same topology domain as a partner, even one that is listed later.
apiVersion: v1
kind: Node
metadata:
  name: left
  labels:
    kubernetes.io/hostname: left
    topology.kubernetes.io/zone: north
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: right
  labels:
    kubernetes.io/hostname: right
    topology.kubernetes.io/zone: north
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: remote
  labels:
    kubernetes.io/hostname: remote
    topology.kubernetes.io/zone: south
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# Needs a sessions pod on its node, which outweighs its wish to avoid its twin: both on left.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portal
spec:
  replicas: 2
  selector:
    matchLabels: {app: portal}
  template:
    metadata:
      labels: {app: portal}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: sessions}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: portal}
      containers:
        - name: portal
          image: example.com/portal
          resources:
            requests: {cpu: 250m}
---
# Needs the zone of a sessions pod, and to be off its node: on right.
apiVersion: v1
kind: Pod
metadata:
  name: auditor
  labels: {app: auditor}
spec:
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels: {app: sessions}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app: sessions}
  containers:
    - name: auditor
      image: example.com/auditor
      resources:
        requests: {cpu: 250m}
---
# On left.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
spec:
  replicas: 1
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
    spec:
      nodeSelector: {kubernetes.io/hostname: left}
      containers:
        - name: sessions
          image: example.com/sessions
          resources:
            requests: {cpu: 250m}
---
# Has only the wish, and gets it: one on each node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mirror
spec:
  replicas: 3
  selector:
    matchLabels: {app: mirror}
  template:
    metadata:
      labels: {app: mirror}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: mirror}
      containers:
        - name: mirror
          image: example.com/mirror
          resources:
            requests: {cpu: 250m}
