# Two replicas that run each tick of each line of a crontab once between them.
# To add or change a job, edit the ConfigMap. The pods follow in a minute or two, with no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cron
data:
  crontab: |
    CRON_TZ=Europe/Berlin
    # Without a limit, a run that hangs would hold up every later tick of its job.
    LEADEREXEC_MAX_RUN=10m

    # name: incremental
    */15 * * * * backup --incremental

    LEADEREXEC_MAX_RUN=2h

    # name: full
    30 2 * * * backup --full

    # name: verify
    0 6 * * sun backup --verify
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cron
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leaderexec-cron
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: cron}
---
# Each job has a Lease, such as cron-full. So that a new job needs no new permission, this Role covers
# every Lease in the namespace. This prints a narrower one, for the jobs that a file has now:
#   leaderexec rbac --lease cron --crontab FILE --service-account cron
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-cron
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-cron
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-cron}
subjects:
  - {kind: ServiceAccount, name: cron}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cron
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: cron}
  template:
    metadata:
      labels: {app: cron}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
    spec:
      serviceAccountName: cron
      terminationGracePeriodSeconds: 35 # More than --kill-after.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: cron}
      volumes:
        - {name: crontab, configMap: {name: cron}}
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      initContainers:
        - name: leaderexec
          image: example/leaderexec:v1
          command: [/leaderexec, install, /opt/leaderexec]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
      containers:
        - name: cron
          image: example/backup:v1 # It needs the jobs' programs, and /bin/sh.
          command:
            - /opt/leaderexec/leaderexec
            - --lease=cron
            - --crontab=/etc/leaderexec/crontab
            - --kill-after=30s
            - --listen=:29090 # Also makes the replicas peers, so that a lost node costs only 15 s.
          ports:
            - {name: leaderexec, containerPort: 29090}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 1
            timeoutSeconds: 5
          resources: # Jobs that run at the same time share these.
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # A directory, since the kubelet never updates a file that is mounted with subPath.
            - {name: crontab, mountPath: /etc/leaderexec, readOnly: true}
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
            - {name: tmp, mountPath: /tmp}
