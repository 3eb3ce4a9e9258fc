# A nodeSelector admits only the nodes that have all its labels.
apiVersion: v1
kind: Node
metadata:
  name: fast
  labels:
    kubernetes.io/hostname: fast
    storage: nvme
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: slow
  labels:
    kubernetes.io/hostname: slow
    storage: spinning
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# Both replicas land on fast.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 2
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      nodeSelector: {storage: nvme}
      containers:
        - name: ledger
          image: example.com/ledger
          resources:
            requests: {cpu: 250m}
---
# No node has this label, so it stays Pending.
apiVersion: v1
kind: Pod
metadata:
  name: archive
  labels: {app: archive}
spec:
  nodeSelector: {storage: tape}
  containers:
    - name: archive
      image: example.com/archive
      resources:
        requests: {cpu: 250m}
