# On-premises first, then the cloud, then at most 50 pods on virtual nodes. Pods return when there is room.
apiVersion: podplacer.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: catalog
spec:
  selector:
    matchLabels: {app: catalog}
  tiers:
    - {pool: hybrid, max: 2}
    - {pool: local, waitFor: 2m}
    - {pool: burst, max: 50}
  countPer: Revision
  returnAfter: 5m
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  replicas: 3
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels:
        app: catalog
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
