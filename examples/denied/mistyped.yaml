# No such value: the denial lists the valid ones.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: typo
spec:
  replicas: 3
  selector:
    matchLabels: {app: typo}
  template:
    metadata:
      labels:
        app: typo
        virtual-kubelet.io/burst-to-cci: preferLocal
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
