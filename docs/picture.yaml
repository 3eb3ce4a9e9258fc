# The workload in the README's picture, for the nodes in examples/nodes.yaml.
apiVersion: podplacer.io/v1alpha1
kind: PlacementPolicy
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  tiers:
    - {pool: hybrid}
    - {pool: local, max: 20}
    - {pool: burst, max: 10}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 48
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: "1"}}}
