# No label lifts a namespace's fence.
apiVersion: v1
kind: Namespace
metadata:
  name: vault
  labels:
    virtual-kubelet.io/burst-to-cci: "off"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: exporter
  namespace: vault
spec:
  replicas: 3
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels:
        app: exporter
        virtual-kubelet.io/burst-to-cci: enforce
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
