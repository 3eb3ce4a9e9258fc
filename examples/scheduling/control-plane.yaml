# A control-plane node's taint keeps out all pods but those that tolerate it.
apiVersion: v1
kind: Node
metadata:
  name: control
  labels:
    kubernetes.io/hostname: control
    node-role.kubernetes.io/control-plane: ""
spec:
  taints:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels:
    kubernetes.io/hostname: worker
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# Both on worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
spec:
  replicas: 2
  selector:
    matchLabels: {app: wiki}
  template:
    metadata:
      labels: {app: wiki}
    spec:
      containers:
        - name: wiki
          image: example.com/wiki
          resources:
            requests: {cpu: 250m}
---
# On control.
apiVersion: v1
kind: Pod
metadata:
  name: backup
  labels: {app: backup}
spec:
  nodeSelector:
    node-role.kubernetes.io/control-plane: ""
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  containers:
    - name: backup
      image: example.com/backup
      resources:
        requests: {cpu: 250m}
---
# Exists with no key tolerates every taint: one on each node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-shipper
spec:
  selector:
    matchLabels: {app: log-shipper}
  template:
    metadata:
      labels: {app: log-shipper}
    spec:
      tolerations:
        - {operator: Exists}
      containers:
        - name: log-shipper
          image: example.com/log-shipper
          resources:
            requests: {cpu: 250m}
---
# No toleration: on worker alone.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: image-warmer
spec:
  selector:
    matchLabels: {app: image-warmer}
  template:
    metadata:
      labels: {app: image-warmer}
    spec:
      containers:
        - name: image-warmer
          image: example.com/image-warmer
          resources:
            requests: {cpu: 250m}
