# Three replicas of an image that knows nothing of leaderexec. One runs; two stand by.
#   leaderexec inject --image example/leaderexec:v1 --replicas 3 --assume-wrapped --stop-signal TERM -f plain/deployment.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leaderexec-scheduler
  annotations:
    leaderexec/made-for: Deployment/scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: scheduler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-scheduler
  annotations:
    leaderexec/made-for: Deployment/scheduler
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [scheduler]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-scheduler
  annotations:
    leaderexec/made-for: Deployment/scheduler
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-scheduler}
subjects:
  - {kind: ServiceAccount, name: scheduler}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
  annotations:
    leaderexec/injected: |
      v: 2
      container: scheduler
      chosen: [--lease=scheduler, --ride-out=auto, --revision=$(LEADEREXEC_POD_REVISION), --kill-after=30s, '--listen=:29090', --events]
      replicas: 1
      standbys: true
      added: [container/livenessProbe, container/readinessProbe, container/ports/leaderexec, /spec/strategy, pod/topologySpreadConstraints, pod/affinity/podAntiAffinity, pod/initContainers/leaderexec, pod/volumes/leaderexec, container/volumeMounts/leaderexec, container/env/LEADEREXEC_POD_REVISION]
      replaced:
        - at: /spec/minReadySeconds
          now: 20
        - at: pod/terminationGracePeriodSeconds
          now: 35
        - at: container/resources/requests/memory
          was: 32Mi
          now: 64Mi
        - at: container/resources/limits/memory
          was: 224Mi
          now: 256Mi
        - at: /spec/template/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes
          was: tmp
          now: tmp,leaderexec
        - at: /spec/template/metadata/annotations/traffic.sidecar.istio.io~1excludeInboundPorts
          now: "29090"
        - at: /spec/template/metadata/annotations/traffic.sidecar.istio.io~1excludeOutboundPorts
          now: "29090"
spec:
  replicas: 3
  selector:
    matchLabels: {app: scheduler}
  template:
    metadata:
      labels: {app: scheduler}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
        traffic.sidecar.istio.io/excludeInboundPorts: "29090"
        traffic.sidecar.istio.io/excludeOutboundPorts: "29090"
    spec:
      serviceAccountName: scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: scheduler
          image: example/scheduler:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=scheduler
            - --ride-out=auto
            - --revision=$(LEADEREXEC_POD_REVISION)
            - --kill-after=30s
            - --listen=:29090
            - --events
            - --stop-signal=TERM
            - --
            - scheduler
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 1
            timeoutSeconds: 5
          ports:
            - {name: leaderexec, containerPort: 29090}
          env:
            - name: LEADEREXEC_POD_REVISION
              valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''pod-template-hash'']'}}
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: scheduler}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: scheduler}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: scheduler}
      initContainers:
        - name: leaderexec
          image: example/leaderexec:v1
          command: [/leaderexec, install, /opt/leaderexec]
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
  minReadySeconds: 20
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
