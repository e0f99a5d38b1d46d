# Two replicas that run each tick once between them. The image needs no cron, and no zone files.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-backup
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [backup]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-backup}
subjects:
  - {kind: ServiceAccount, name: backup}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: backup
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: backup}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: backup}
  template:
    metadata:
      labels: {app: backup}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "leaderexec,tmp" # Or an emptyDir keeps the node.
    spec:
      serviceAccountName: backup
      terminationGracePeriodSeconds: 30 # More than --kill-after.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: backup}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      initContainers:
        - name: leaderexec
          image: example/leaderexec:v1
          args: [install, /opt/leaderexec]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
      containers:
        - name: backup
          image: example/backup:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=backup
            - --schedule=30 2 * * *
            - --timezone=Europe/Berlin
            - --max-run=2h # Or a run that hangs would hold up every later tick.
            - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
            - --kill-after=25s
            - --listen=:9090
            - --ride-out=5m # Under a NetworkPolicy, add networkpolicy.yaml.
            - --
            - backup # The image's own ENTRYPOINT and CMD.
          ports:
            - {name: leaderexec, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 2
            failureThreshold: 3
          resources: # Your program's, and 32Mi for leaderexec.
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
            - {name: tmp, mountPath: /tmp}
