# Required anti-affinity allows one replica in each topology domain. The rest stay Pending.
apiVersion: v1
kind: Node
metadata:
  name: north-1
  labels:
    kubernetes.io/hostname: north-1
    topology.kubernetes.io/zone: north
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: north-2
  labels:
    kubernetes.io/hostname: north-2
    topology.kubernetes.io/zone: north
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: south-1
  labels:
    kubernetes.io/hostname: south-1
    topology.kubernetes.io/zone: south
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# One on each node, and one Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 4
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: gateway}
      containers:
        - name: gateway
          image: example.com/gateway
          resources:
            requests: {cpu: 250m}
---
# One in each zone, and one Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorum
spec:
  replicas: 3
  selector:
    matchLabels: {app: quorum}
  template:
    metadata:
      labels: {app: quorum}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels: {app: quorum}
      containers:
        - name: quorum
          image: example.com/quorum
          resources:
            requests: {cpu: 250m}
