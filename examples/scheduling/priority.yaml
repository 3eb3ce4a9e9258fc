# Pods of a higher PriorityClass go first, and preempt lower ones that are in the way.
apiVersion: v1
kind: Node
metadata:
  name: only
  labels:
    kubernetes.io/hostname: only
status:
  allocatable: {cpu: "3", memory: 16Gi, pods: "110"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: revenue
value: 5000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: routine
value: 50
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: spare-time
value: 5
---
# Already running. It is spared, because removing the next pod is enough.
apiVersion: v1
kind: Pod
metadata:
  name: mailer
  labels: {app: mailer}
spec:
  nodeName: only
  priorityClassName: routine
  containers:
    - name: mailer
      image: example.com/mailer
      resources:
        requests: {cpu: "1"}
---
# Already running, and preempted.
apiVersion: v1
kind: Pod
metadata:
  name: thumbnails
  labels: {app: thumbnails}
spec:
  nodeName: only
  priorityClassName: spare-time
  containers:
    - name: thumbnails
      image: example.com/thumbnails
      resources:
        requests: {cpu: "2"}
---
# Listed before checkout, and stays Pending all the same.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 1
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      priorityClassName: spare-time
      containers:
        - name: reports
          image: example.com/reports
          resources:
            requests: {cpu: "1"}
---
# Both land on only.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      priorityClassName: revenue
      containers:
        - name: checkout
          image: example.com/checkout
          resources:
            requests: {cpu: "1"}
