# Five replicas start together. One migrates, and the others start once it has succeeded.
#   leaderexec inject --image example/leaderexec:v1 --container migrate --stop-signal TERM --once '$(SCHEMA)' --max-run 30m -f plain/migration.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp
    spec:
      serviceAccountName: shop
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      initContainers:
        - name: migrate
          image: example/shop:v42
          command: [migrate, up]
          env:
            - {name: SCHEMA, value: v42}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 224Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: shop
          image: example/shop:v42
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 224Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
