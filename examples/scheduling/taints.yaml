# The three effects of a taint, and the tolerations that answer them.
apiVersion: v1
kind: Node
metadata:
  name: plain
  labels:
    kubernetes.io/hostname: plain
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: reluctant
  labels:
    kubernetes.io/hostname: reluctant
spec:
  taints:
    - {key: billing, value: hourly, effect: PreferNoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: reserved
  labels:
    kubernetes.io/hostname: reserved
    role: reserved
spec:
  taints:
    - {key: tenant, value: finance, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: failing
  labels:
    kubernetes.io/hostname: failing
    role: failing
spec:
  taints:
    - {key: example.com/fault, value: disk, effect: NoExecute}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# Tolerates nothing. One fills plain, one settles for reluctant, and one stays Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: render
spec:
  replicas: 3
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
    spec:
      containers:
        - name: render
          image: example.com/render
          resources:
            requests: {cpu: "3"}
---
# Equal needs the key, the value and the effect to match: on reserved.
apiVersion: v1
kind: Pod
metadata:
  name: payroll
  labels: {app: payroll}
spec:
  nodeSelector: {role: reserved}
  tolerations:
    - {key: tenant, operator: Equal, value: finance, effect: NoSchedule}
  containers:
    - name: payroll
      image: example.com/payroll
      resources:
        requests: {cpu: 250m}
---
# Another value, so it stays Pending.
apiVersion: v1
kind: Pod
metadata:
  name: campaign
  labels: {app: campaign}
spec:
  nodeSelector: {role: reserved}
  tolerations:
    - {key: tenant, operator: Equal, value: marketing, effect: NoSchedule}
  containers:
    - name: campaign
      image: example.com/campaign
      resources:
        requests: {cpu: 250m}
---
# Exists takes any value: on failing, from which it is evicted after ten minutes.
apiVersion: v1
kind: Pod
metadata:
  name: salvage
  labels: {app: salvage}
spec:
  nodeSelector: {role: failing}
  tolerations:
    - {key: example.com/fault, operator: Exists, effect: NoExecute, tolerationSeconds: 600}
  containers:
    - name: salvage
      image: example.com/salvage
      resources:
        requests: {cpu: 250m}
