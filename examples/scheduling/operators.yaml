# The six operators of node affinity. Each pod fits exactly one of the two nodes.
apiVersion: v1
kind: Node
metadata:
  name: large
  labels:
    kubernetes.io/hostname: large
    storage: nvme
    cores: "48"
    accelerator: t4
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: small
  labels:
    kubernetes.io/hostname: small
    cores: "8"
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
# On large.
apiVersion: v1
kind: Pod
metadata:
  name: in
  labels: {app: in}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: storage, operator: In, values: [nvme, flash]}
  containers:
    - name: in
      image: example.com/in
      resources:
        requests: {cpu: 250m}
---
# On small: NotIn also matches a node that lacks the key.
apiVersion: v1
kind: Pod
metadata:
  name: not-in
  labels: {app: not-in}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: storage, operator: NotIn, values: [nvme]}
  containers:
    - name: not-in
      image: example.com/not-in
      resources:
        requests: {cpu: 250m}
---
# On large.
apiVersion: v1
kind: Pod
metadata:
  name: exists
  labels: {app: exists}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: accelerator, operator: Exists}
  containers:
    - name: exists
      image: example.com/exists
      resources:
        requests: {cpu: 250m}
---
# On small.
apiVersion: v1
kind: Pod
metadata:
  name: does-not-exist
  labels: {app: does-not-exist}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: accelerator, operator: DoesNotExist}
  containers:
    - name: does-not-exist
      image: example.com/does-not-exist
      resources:
        requests: {cpu: 250m}
---
# On large: the values compare as numbers.
apiVersion: v1
kind: Pod
metadata:
  name: gt
  labels: {app: gt}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: cores, operator: Gt, values: ["16"]}
  containers:
    - name: gt
      image: example.com/gt
      resources:
        requests: {cpu: 250m}
---
# On small.
apiVersion: v1
kind: Pod
metadata:
  name: lt
  labels: {app: lt}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: cores, operator: Lt, values: ["16"]}
  containers:
    - name: lt
      image: example.com/lt
      resources:
        requests: {cpu: 250m}
