# A DaemonSet's pods belong to their nodes, so no rule moves them.
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: log-agent
spec:
  objectLabels:
    matchLabels: {app: log-agent}
  strategy: enforce
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-agent
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels:
        app: log-agent
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
