# Must be on a virtual node, and cannot run on one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sniffer
spec:
  replicas: 3
  selector:
    matchLabels: {app: sniffer}
  template:
    metadata:
      labels:
        app: sniffer
        virtual-kubelet.io/burst-to-cci: enforce
    spec:
      hostNetwork: true
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
