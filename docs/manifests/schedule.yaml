# Two replicas that run each tick once between them. Without --max-run, a run that hangs would hold up every later tick.
#   leaderexec inject --image example/leaderexec:v1 --replicas 2 --assume-wrapped --stop-signal TERM --schedule '30 2 * * *' --timezone Europe/Berlin --max-run 2h -f plain/schedule.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leaderexec-backup
  annotations:
    leaderexec/made-for: Deployment/backup
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: backup}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-backup
  annotations:
    leaderexec/made-for: Deployment/backup
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [backup]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-backup
  annotations:
    leaderexec/made-for: Deployment/backup
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-backup}
subjects:
  - {kind: ServiceAccount, name: backup}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup
  annotations:
    leaderexec/injected: |
      v: 2
      container: backup
      chosen: [--lease=backup, --ride-out=auto, --kill-after=30s, '--listen=:29090', --events]
      replicas: 1
      standbys: true
      added: [container/livenessProbe, container/readinessProbe, container/ports/leaderexec, /spec/strategy, pod/topologySpreadConstraints, pod/affinity/podAntiAffinity, pod/initContainers/leaderexec, pod/volumes/leaderexec, container/volumeMounts/leaderexec]
      replaced:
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
  replicas: 2
  selector:
    matchLabels: {app: backup}
  template:
    metadata:
      labels: {app: backup}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
        traffic.sidecar.istio.io/excludeInboundPorts: "29090"
        traffic.sidecar.istio.io/excludeOutboundPorts: "29090"
    spec:
      serviceAccountName: backup
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: backup
          image: example/backup:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=backup
            - --ride-out=auto
            - --kill-after=30s
            - --listen=:29090
            - --events
            - --stop-signal=TERM
            - --schedule=30 2 * * *
            - --timezone=Europe/Berlin
            - --max-run=2h
            - --
            - backup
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
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backup}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backup}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: backup}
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
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
