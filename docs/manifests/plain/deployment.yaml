# Three replicas of an image that knows nothing of leaderexec. One runs; two stand by.
#   leaderexec inject --image example/leaderexec:v1 --replicas 3 --assume-wrapped --stop-signal TERM -f plain/deployment.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 1
  selector:
    matchLabels: {app: scheduler}
  template:
    metadata:
      labels: {app: scheduler}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
    spec:
      serviceAccountName: scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: scheduler
          image: example/scheduler:v1
          command: [scheduler]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 224Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
