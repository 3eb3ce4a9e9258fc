# On any node, virtual ones included: the scheduler chooses.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thumbnails
spec:
  replicas: 3
  selector:
    matchLabels: {app: thumbnails}
  template:
    metadata:
      labels:
        app: thumbnails
        virtual-kubelet.io/burst-to-cci: auto
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
