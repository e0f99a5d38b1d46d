# Three replicas of an image that knows nothing of leaderexec. One runs; two stand by.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-scheduler
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [scheduler]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-scheduler}
subjects:
  - {kind: ServiceAccount, name: scheduler}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Or a release that failed its trial would block a drain.
  selector:
    matchLabels: {app: scheduler}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 3
  # More than --prove-after (10s) and a failing readiness probe (6s), so that a pod on trial never counts.
  minReadySeconds: 20
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: scheduler}
  template:
    metadata:
      labels: {app: scheduler}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "leaderexec,tmp" # Or an emptyDir keeps the node.
    spec:
      serviceAccountName: scheduler
      terminationGracePeriodSeconds: 30 # More than --kill-after.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: scheduler}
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
        - name: scheduler
          image: example/scheduler:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=scheduler
            - --revision=$(REVISION)
            - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
            - --kill-after=25s
            - --listen=:9090
            - --ride-out=5m # Under a NetworkPolicy, add networkpolicy.yaml.
            - --
            - scheduler # The image's own ENTRYPOINT and CMD.
          env:
            - name: REVISION
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['pod-template-hash']"}}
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
