# Virtual nodes have no host network, so this pod loses that tier, with a warning.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge-proxy
spec:
  replicas: 1
  selector:
    matchLabels: {app: edge-proxy}
  template:
    metadata:
      labels:
        app: edge-proxy
        virtual-kubelet.io/burst-to-cci: localPrefer
    spec:
      hostNetwork: true
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
