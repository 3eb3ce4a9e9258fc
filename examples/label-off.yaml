# Never on a virtual node. Without the quotes, YAML would read off as false.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 3
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels:
        app: ledger
        virtual-kubelet.io/burst-to-cci: "off"
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
