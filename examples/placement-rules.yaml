# No tiers, only rules: in these zones, beside a cache, and apart from each other where possible.
apiVersion: podplacer.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: api
spec:
  selector:
    matchLabels: {app: api}
  zones: {in: [zone-a, zone-b]}
  workloads:
    - {near: {app: cache}, topologyKey: kubernetes.io/hostname}
    - {apart: {app: api}, weight: 50}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels:
        app: api
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
---
# No rule names this one, so it is not touched.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 2
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels:
        app: cache
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
