# Nodes that join this pool get its label and taint, which the node guard then protects.
apiVersion: podplacer.io/v1alpha1
kind: PlacementPool
metadata:
  name: gpu
spec:
  nodeSelector: {example.com/accelerator: a100}
  labels: {team: ml}
  taints:
    - {key: dedicated, value: gpu, effect: NoSchedule}
  updateExistingNodes: true
  protect: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: training
spec:
  replicas: 2
  selector:
    matchLabels: {app: training}
  template:
    metadata:
      labels:
        app: training
        podplacer.io/pool: gpu
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
