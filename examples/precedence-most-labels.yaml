# All three match. Two labels beat one, and of the two that tie, the first name wins: queue-b.
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: queue-a
spec:
  objectLabels:
    matchLabels: {app: queue}
  strategy: enforce
---
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: queue-b
spec:
  objectLabels:
    matchLabels: {app: queue, env: prod}
  strategy: auto
---
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: queue-c
spec:
  objectLabels:
    matchLabels: {app: queue, env: prod}
  strategy: localPrefer
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: queue
spec:
  replicas: 3
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels:
        app: queue
        env: prod
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
