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
    spec:
      serviceAccountName: shop
      volumes:
        - {name: leaderexec, emptyDir: {}}
      initContainers:
        - name: leaderexec
          image: example/leaderexec
          args: [install, /opt/leaderexec]
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
        - name: migrate
          image: example/shop:v42
          command:
            - /opt/leaderexec/leaderexec
            - --lease=shop
            - --once=$(SCHEMA)
            - --max-run=30m
            - --
            - migrate
            - up
          env:
            - {name: SCHEMA, value: v42}
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
      containers:
        - name: shop
          image: example/shop:v42
