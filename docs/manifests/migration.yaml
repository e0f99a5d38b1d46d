# Five replicas start together. One migrates, and the others start once it has succeeded.
#   leaderexec inject --image example/leaderexec:v1 --container migrate --stop-signal TERM --once '$(SCHEMA)' --max-run 30m -f plain/migration.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-shop
  annotations:
    leaderexec/made-for: Deployment/shop
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [shop]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-shop
  annotations:
    leaderexec/made-for: Deployment/shop
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-shop}
subjects:
  - {kind: ServiceAccount, name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  annotations:
    leaderexec/injected: |
      v: 2
      container: migrate
      chosen: [--lease=shop, --kill-after=30s, --events]
      replicas: 5
      added: [pod/initContainers/leaderexec, pod/volumes/leaderexec, container/volumeMounts/leaderexec]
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
spec:
  replicas: 5
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
    spec:
      serviceAccountName: shop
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
        - name: migrate
          image: example/shop:v42
          command:
            - /opt/leaderexec/leaderexec
            - --lease=shop
            - --kill-after=30s
            - --events
            - --stop-signal=TERM
            - --once=$(SCHEMA)
            - --max-run=30m
            # - --ride-out=auto # Survives an outage of the API server, but a killed run keeps the Lease about as long as it had run.
            - --
            - migrate
            - up
          env:
            - {name: SCHEMA, value: v42}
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
      terminationGracePeriodSeconds: 35
