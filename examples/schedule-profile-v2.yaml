# v2 can say which virtual nodes: the PlacementPool of that name, else the burst pool.
apiVersion: scheduling.cci.io/v2
kind: ScheduleProfile
metadata:
  name: mailer
spec:
  objectLabels:
    matchLabels: {app: mailer}
  strategy: enforce
  virtualNodes:
    - type: bursting-node
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
spec:
  replicas: 3
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels:
        app: mailer
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
