# A Service that reaches the leader alone. Standbys are ready too, so that rollouts go on.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-gateway
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gateway]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-gateway}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: gateway, role: leader}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      serviceAccountName: gateway
      terminationGracePeriodSeconds: 30
      volumes:
        - {name: leaderexec, emptyDir: {}}
      initContainers:
        - name: leaderexec
          image: example/leaderexec
          args: [install, /opt/leaderexec]
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec}
      containers:
        - name: gateway
          image: example/gateway
          command:
            - /opt/leaderexec/leaderexec
            - --lease=gateway
            - --rejoin
            - --kill-after=25s
            - --listen=:9090
            - --label-pod=role=leader
            - --health-url=http://localhost:8080/healthz
            - --events
            - --
            - gateway
          env:
            - name: LEADEREXEC_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: leaderexec, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 2
          volumeMounts:
            - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
