# Three workloads whose rules are each valid, and cannot all hold.
apiVersion: v1
kind: Node
metadata:
  name: alpha
  labels:
    kubernetes.io/hostname: alpha
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: beta
  labels:
    kubernetes.io/hostname: beta
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: gamma
  labels:
    kubernetes.io/hostname: gamma
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# On alpha, apart from replica.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: primary
spec:
  replicas: 1
  selector:
    matchLabels: {app: primary}
  template:
    metadata:
      labels: {app: primary}
    spec:
      nodeSelector: {kubernetes.io/hostname: alpha}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: replica}
      containers:
        - name: primary
          image: example.com/primary
          resources:
            requests: {cpu: 250m}
---
# On beta.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: replica
spec:
  replicas: 1
  selector:
    matchLabels: {app: replica}
  template:
    metadata:
      labels: {app: replica}
    spec:
      nodeSelector: {kubernetes.io/hostname: beta}
      containers:
        - name: replica
          image: example.com/replica
          resources:
            requests: {cpu: 250m}
---
# Must be beside replica, and on alpha or gamma: it stays Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: exporter
spec:
  replicas: 1
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels: {app: exporter}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [alpha, gamma]}
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: replica}
      containers:
        - name: exporter
          image: example.com/exporter
          resources:
            requests: {cpu: 250m}
