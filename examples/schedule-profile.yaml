# At most 4 pods on own nodes, and the rest on virtual ones, which empty first on scale-in.
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: checkout
spec:
  objectLabels:
    matchLabels: {app: checkout}
  strategy: localPrefer
  location:
    local: {maxNum: 4}
    cci: {scaleDownPriority: 50}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 6
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels:
        app: checkout
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
