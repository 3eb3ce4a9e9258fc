# A label beats a policy: these pods stay off virtual nodes.
apiVersion: scheduling.cci.io/v1
kind: ScheduleProfile
metadata:
  name: payments
spec:
  objectLabels:
    matchLabels: {app: payments}
  strategy: enforce
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: payments
spec:
  replicas: 3
  selector:
    matchLabels: {app: payments}
  template:
    metadata:
      labels:
        app: payments
        virtual-kubelet.io/burst-to-cci: "off"
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
