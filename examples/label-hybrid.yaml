# The three ways onto on-premises nodes: allowed there, required there, and required in one node pool.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 3
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels:
        app: search
        podplacer.io/hybrid: allow
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: archive
spec:
  replicas: 3
  selector:
    matchLabels: {app: archive}
  template:
    metadata:
      labels:
        app: archive
        podplacer.io/hybrid: require
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: conveyor
spec:
  replicas: 3
  selector:
    matchLabels: {app: conveyor}
  template:
    metadata:
      labels:
        app: conveyor
        podplacer.io/pool: np-factory
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
