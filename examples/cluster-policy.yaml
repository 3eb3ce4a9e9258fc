# All research namespaces share one budget of 5 pods on virtual nodes.
apiVersion: podplacer.io/v1alpha1
kind: ClusterPlacementPolicy
metadata:
  name: research-budget
spec:
  namespaceSelector:
    matchLabels: {department: research}
  selector: {}
  tiers:
    - {pool: local}
    - {pool: burst, max: 5}
---
apiVersion: v1
kind: Namespace
metadata:
  name: genomics
  labels:
    department: research
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: align
  namespace: genomics
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: "busybox:1.37", resources: {requests: {cpu: 500m}}}
