# Zone a up to 2 pods, then zone b, then virtual nodes, where pods get a label for billing.
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata:
  name: reports
spec:
  selector: {app: reports}
  strategy: prefer
  units:
    - resource: ecs
      nodeSelector: {topology.kubernetes.io/zone: zone-a}
      max: 2
    - resource: ecs
      nodeSelector: {topology.kubernetes.io/zone: zone-b}
    - resource: eci
      podLabels: {billing: serverless}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 3
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels:
        app: reports
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 500m}}}
