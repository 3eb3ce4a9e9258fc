# Must be on the premises, and on a virtual node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: torn
spec:
  replicas: 3
  selector:
    matchLabels: {app: torn}
  template:
    metadata:
      labels:
        app: torn
        virtual-kubelet.io/burst-to-cci: enforce
        podplacer.io/hybrid: require
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
