# Every pod of this namespace stays on the premises, whatever it or a policy says.
apiVersion: v1
kind: Namespace
metadata:
  name: patients
  labels:
    podplacer.io/hybrid: require
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: records
  namespace: patients
spec:
  replicas: 2
  selector:
    matchLabels: {app: records}
  template:
    metadata:
      labels:
        app: records
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
