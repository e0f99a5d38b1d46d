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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 3
  selector:
    matchLabels: {app: scheduler}
  template:
    metadata:
      labels: {app: scheduler}
    spec:
      serviceAccountName: scheduler
      terminationGracePeriodSeconds: 30 # More than --kill-after.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: scheduler}
      volumes:
        - {name: leaderexec, emptyDir: {}}
      initContainers:
        - name: leaderexec
          image: example/leaderexec
          args: [install, /opt/leaderexec]
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
      containers:
        - name: scheduler
          image: example/scheduler
          command:
            - /opt/leaderexec/leaderexec
            - --lease=scheduler
            - --rejoin
            - --kill-after=25s
            - --listen=:9090
            - --
            - scheduler # The image's own entrypoint.
          ports:
            - {name: leaderexec, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 2
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
