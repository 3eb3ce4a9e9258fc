# A taint keeps other pods off a node, and a selector keeps its own pods on it. Neither does both.
apiVersion: v1
kind: Node
metadata:
  name: dedicated
  labels:
    kubernetes.io/hostname: dedicated
    storage: nvme
spec:
  taints:
    - {key: purpose, value: training, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: shared
  labels:
    kubernetes.io/hostname: shared
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# Both on dedicated. With the toleration alone they could land on either node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
spec:
  replicas: 2
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
    spec:
      nodeSelector: {storage: nvme}
      tolerations:
        - {key: purpose, value: training, effect: NoSchedule}
      containers:
        - name: trainer
          image: example.com/trainer
          resources:
            requests: {cpu: 250m}
---
# Requires the node's label and lacks the toleration, so it stays Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: indexer
spec:
  replicas: 1
  selector:
    matchLabels: {app: indexer}
  template:
    metadata:
      labels: {app: indexer}
    spec:
      nodeSelector: {storage: nvme}
      containers:
        - name: indexer
          image: example.com/indexer
          resources:
            requests: {cpu: 250m}
---
# Only prefers the label, so it lands on shared.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  replicas: 1
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 60
              preference:
                matchExpressions:
                  - {key: storage, operator: In, values: [nvme]}
      containers:
        - name: catalog
          image: example.com/catalog
          resources:
            requests: {cpu: 250m}
