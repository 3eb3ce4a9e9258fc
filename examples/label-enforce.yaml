# Always on virtual nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: render
spec:
  replicas: 3
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels:
        app: render
        virtual-kubelet.io/burst-to-cci: enforce
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
