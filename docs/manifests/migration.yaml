# Five replicas start together. One migrates, and the others start once it has succeeded.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-shop
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [shop]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-shop}
subjects:
  - {kind: ServiceAccount, name: shop}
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
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "leaderexec,tmp" # Or an emptyDir keeps the node.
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
        - name: migrate
          image: example/shop:v42
          command:
            - /opt/leaderexec/leaderexec
            - --lease=shop
            - --once=$(SCHEMA)
            - --max-run=30m
            - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
            - --kill-after=25s
            # - --ride-out=5m # Survives an outage of the API server, but a run that is killed then keeps the Lease for 5m42s.
            - --
            - migrate
            - up
          env:
            - {name: SCHEMA, value: v42}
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
      containers:
        - name: shop
          image: example/shop:v42
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
