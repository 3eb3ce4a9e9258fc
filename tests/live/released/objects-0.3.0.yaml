# What release 0.3.0 stored on a real control plane. Never edit it: later releases must go on reading it.
# The namespace had the label budget=serverless. The pods named web-* belonged to the ReplicaSet.
apiVersion: podplacer.io/v1alpha1
kind: PlacementPool
metadata: {name: on-demand, uid: 3b3c4356-2ece-4d46-827b-2422d6c2f01f}
spec:
  labels: {team: shop}
  nodeSelector: {capacity: on-demand}
  protect: true
  taints:
  - {effect: NoSchedule, key: reserved, value: 'yes'}
  updateExistingNodes: true
status:
  conditions:
  - {lastTransitionTime: '2026-12-31T07:12:22Z', message: podplacer applies it, reason: Ready, status: 'True', type: Ready}
  nodes: 1
  observedGeneration: 1
---
apiVersion: podplacer.io/v1alpha1
kind: PlacementPool
metadata: {name: spot, uid: 7f351acc-26f6-4bcc-8979-dd8ecc839bf0}
spec:
  nodeSelector: {capacity: spot}
status:
  conditions:
  - {lastTransitionTime: '2026-12-31T07:12:22Z', message: podplacer applies it, reason: Ready, status: 'True', type: Ready}
  nodes: 1
  observedGeneration: 1
---
apiVersion: podplacer.io/v1alpha1
kind: PlacementPolicy
metadata: {name: batch}
spec:
  selector:
    matchLabels: {app: batch}
  tiers:
  - maxResources: {cpu: 250m}
    pool: local
status:
  conditions:
  - {lastTransitionTime: '2026-12-31T07:12:23Z', message: podplacer applies it, reason: Ready, status: 'True', type: Ready}
  observedGeneration: 1
  tiers:
  - {name: local, used: 1}
  usage: local 1 (cpu 250m/250m)
  waiting: 1
---
apiVersion: podplacer.io/v1alpha1
kind: PlacementPolicy
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  tiers:
  - {pool: spot}
  - {min: 30%, pool: on-demand}
status:
  conditions:
  - {lastTransitionTime: '2026-12-31T07:12:23Z', message: podplacer applies it, reason: Ready, status: 'True', type: Ready}
  observedGeneration: 1
  tiers:
  - {name: spot, used: 4}
  - {min: 30%, name: on-demand, used: 2}
  usage: spot 4, on-demand 2 (min 30%)
  waiting: 0
---
apiVersion: podplacer.io/v1alpha1
kind: PlacementQuota
metadata: {name: serverless}
spec:
  hard: {cpu: 500m}
  namespaceSelector:
    matchLabels: {budget: serverless}
  pool: burst
status:
  conditions:
  - {lastTransitionTime: '2026-12-31T07:12:22Z', message: podplacer applies it, reason: Ready, status: 'True', type: Ready}
  hard: {cpu: 500m}
  namespaces:
  - hard: {}
    name: test-1
    used: {cpu: 500m}
  observedGeneration: 1
  usage: cpu 500m/500m
  used: {cpu: 500m}
---
apiVersion: v1
kind: Node
metadata:
  name: local-1
  labels: {kubernetes.io/hostname: local-1, kubernetes.io/os: linux}
  annotations: {node.alpha.kubernetes.io/ttl: '0'}
spec: {}
status:
  allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
  capacity: {cpu: '8', memory: 32Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: on-demand-1
  labels: {capacity: on-demand, kubernetes.io/hostname: on-demand-1, kubernetes.io/os: linux, team: shop}
  annotations: {node.alpha.kubernetes.io/ttl: '0', podplacer.io/pools: '{"pools":{"on-demand":{"joined":true,"ours":["label:team","taint:reserved:NoSchedule"],"seen":{"label:team":"shop","taint:reserved:NoSchedule":"yes"},"uid":"3b3c4356-2ece-4d46-827b-2422d6c2f01f"}},"v":1}',
    podplacer.io/protected: 'label:team,taint:reserved:NoSchedule'}
spec:
  taints:
  - {key: reserved, value: 'yes', effect: NoSchedule}
status:
  allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
  capacity: {cpu: '8', memory: 32Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-1
  labels: {capacity: spot, kubernetes.io/hostname: spot-1, kubernetes.io/os: linux}
  annotations: {node.alpha.kubernetes.io/ttl: '0', podplacer.io/pools: '{"pools":{"spot":{"joined":true,"uid":"7f351acc-26f6-4bcc-8979-dd8ecc839bf0"}},"v":1}'}
spec: {}
status:
  allocatable: {cpu: '8', memory: 32Gi, pods: '110'}
  capacity: {cpu: '8', memory: 32Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: virtual-1
  labels: {kubernetes.io/hostname: virtual-1, kubernetes.io/os: linux, type: virtual-kubelet}
  annotations: {node.alpha.kubernetes.io/ttl: '0'}
spec:
  taints:
  - {key: virtual-kubelet.io/provider, value: sandbox, effect: NoSchedule}
status:
  allocatable: {cpu: '1250', memory: 5000Gi, pods: 5k}
  capacity: {cpu: '1250', memory: 5000Gi, pods: 5k}
---
apiVersion: v1
kind: Pod
metadata:
  name: batch
  labels: {app: batch, podplacer.io/quota: covered, podplacer.io/tier: local}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '0', podplacer.io/notes: '{"v":1,"only":"3e3e9185","cost":"0","own":[3],"released":1798701143.3826277,"added":"2ce826f147f8c97df10f4b45"}', podplacer.io/placed-by: PlacementPolicy/batch,
    podplacer.io/reason: 'local: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: local-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: type
            operator: NotIn
            values: [virtual-kubelet]
          - key: bursting.cci.io/node-type
            operator: NotIn
            values: [virtual-kubelet]
          - key: k8s.aliyun.com/vnode
            operator: NotIn
            values: ['true']
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: burst-1
  labels: {app: burst-1, podplacer.io/quota: covered, podplacer.io/tier: burst, virtual-kubelet.io/burst-to-cci: enforce}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-1', podplacer.io/notes: '{"v":1,"asks":{"burst":"enforce"},"only":"4bbd7f70","cost":"-1","own":[],"released":1798701143.150217,"added":"1fbdc907e9539023"}',
    podplacer.io/placed-by: label/virtual-kubelet.io/burst-to-cci, podplacer.io/reason: 'burst: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  nodeSelector: {type: virtual-kubelet}
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: virtual-1
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  - {key: virtual-kubelet.io/provider, operator: Exists}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: burst-2
  labels: {app: burst-2, podplacer.io/quota: covered, podplacer.io/tier: burst, virtual-kubelet.io/burst-to-cci: enforce}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-1', podplacer.io/notes: '{"v":1,"asks":{"burst":"enforce"},"only":"4bbd7f70","cost":"-1","own":[],"released":1798701143.252269,"added":"1fbdc907e9539023"}',
    podplacer.io/placed-by: label/virtual-kubelet.io/burst-to-cci, podplacer.io/reason: 'burst: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  nodeSelector: {type: virtual-kubelet}
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: virtual-1
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  - {key: virtual-kubelet.io/provider, operator: Exists}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: over-cap
  labels: {app: batch, podplacer.io/quota: covered, podplacer.io/tier: local}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '0', podplacer.io/notes: '{"v":1,"only":"3e3e9185","cost":"0","added":"2ce826f147f8c97df10f4b45"}', podplacer.io/placed-by: PlacementPolicy/batch}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: type
            operator: NotIn
            values: [virtual-kubelet]
          - key: bursting.cci.io/node-type
            operator: NotIn
            values: [virtual-kubelet]
          - key: k8s.aliyun.com/vnode
            operator: NotIn
            values: ['true']
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  schedulingGates:
  - {name: podplacer.io/placement}
---
apiVersion: v1
kind: Pod
metadata:
  name: over-quota
  labels: {app: over-quota, podplacer.io/quota: covered, podplacer.io/tier: burst, virtual-kubelet.io/burst-to-cci: enforce}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-1', podplacer.io/notes: '{"v":1,"asks":{"burst":"enforce"},"only":"4bbd7f70","cost":"-1","added":"1fbdc907e9539023"}', podplacer.io/placed-by: label/virtual-kubelet.io/burst-to-cci}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  nodeSelector: {type: virtual-kubelet}
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  - {key: virtual-kubelet.io/provider, operator: Exists}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  schedulingGates:
  - {name: podplacer.io/placement}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2ts42
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: on-demand}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-4', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-4","own":[],"released":1798701143.031983,"added":"d3af7ab7ee8aa53d71157a87","rank":4,"listing":1}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'on-demand: has room; it was below its minimum of 30%'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: on-demand-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  - {key: reserved, operator: Equal, value: 'yes', effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: web-8n2dc
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: spot}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-3', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-3","own":[],"released":1798701142.9980135,"added":"d3af7ab720a8640471157a87","rank":3}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'spot: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: spot-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: web-l5mqr
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: spot}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-6', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-6","own":[],"released":1798701143.0362365,"added":"d3af7ab720a8640471157a87","rank":6}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'spot: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: spot-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: web-sdc4h
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: spot}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-2', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-2","own":[],"released":1798701142.9926026,"added":"d3af7ab720a8640471157a87","rank":2}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'spot: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: spot-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: web-tr5v8
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: on-demand}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-1', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-1","own":[],"released":1798701142.9755182,"added":"d3af7ab7ee8aa53d71157a87","rank":1,"listing":1}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'on-demand: has room; it was below its minimum of 30%'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: on-demand-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  - {key: reserved, operator: Equal, value: 'yes', effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Pod
metadata:
  name: web-xzx7j
  labels: {app: web, podplacer.io/quota: covered, podplacer.io/tier: spot}
  annotations: {controller.kubernetes.io/pod-deletion-cost: '-5', podplacer.io/notes: '{"v":1,"workload":"ReplicaSet/web","cost":"-5","own":[],"released":1798701143.0362365,"added":"d3af7ab720a8640471157a87","rank":5}',
    podplacer.io/placed-by: PlacementPolicy/web, podplacer.io/reason: 'spot: has room'}
spec:
  containers:
  - name: app
    image: app
    resources:
      requests: {cpu: 250m, memory: 64Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: spot-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
        - matchExpressions:
          - key: capacity
            operator: In
            values: [on-demand]
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
          - key: capacity
            operator: In
            values: [spot]
  schedulerName: default-scheduler
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: app
        resources:
          requests: {cpu: 250m, memory: 64Mi}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        imagePullPolicy: Always
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      automountServiceAccountToken: false
      securityContext: {}
      schedulerName: default-scheduler
