# Two replicas that run each tick once between them. Without --max-run, a run that hangs would hold up every later tick.
#   leaderexec inject --image example/leaderexec:v1 --replicas 2 --assume-wrapped --stop-signal TERM --schedule '30 2 * * *' --timezone Europe/Berlin --max-run 2h -f plain/schedule.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: backup
spec:
  replicas: 1
  selector:
    matchLabels: {app: backup}
  template:
    metadata:
      labels: {app: backup}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
    spec:
      serviceAccountName: backup
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: backup
          image: example/backup:v1
          command: [backup]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 224Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
