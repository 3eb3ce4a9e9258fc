# Required node affinity filters the nodes. Preferred terms rank those that are left.
apiVersion: v1
kind: Node
metadata:
  name: north
  labels:
    kubernetes.io/hostname: north
    storage: nvme
    topology.kubernetes.io/zone: north
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: south
  labels:
    kubernetes.io/hostname: south
    storage: flash
    topology.kubernetes.io/zone: south
    accelerator: t4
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
    topology.kubernetes.io/zone: north
    accelerator: t4
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# slow meets both preferences, but is ruled out. Of the rest, north meets the heavier one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 2
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: storage, operator: In, values: [nvme, flash]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 90
              preference:
                matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: [north]}
            - weight: 10
              preference:
                matchExpressions:
                  - {key: accelerator, operator: Exists}
      containers:
        - name: search
          image: example.com/search
          resources:
            requests: {cpu: 250m}
