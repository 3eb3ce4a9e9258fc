# Own nodes first. A pod that has found no room there for 90 seconds may go to a virtual node.
# The label is on the Deployment alone: it counts on any of a pod's owners.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  labels:
    virtual-kubelet.io/burst-to-cci: localPrefer
  annotations:
    podplacer.io/wait-for: 90s
spec:
  replicas: 3
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels:
        app: storefront
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
