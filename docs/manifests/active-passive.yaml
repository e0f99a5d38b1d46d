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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Or a release that failed its trial would block a drain.
  selector:
    matchLabels: {app: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  replicas: 2
  # More than --prove-after (10s) and a failing readiness probe (6s), so that a pod on trial never counts.
  minReadySeconds: 20
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "leaderexec,tmp" # Or an emptyDir keeps the node.
    spec:
      serviceAccountName: gateway
      terminationGracePeriodSeconds: 30 # More than --kill-after.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gateway}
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
        - name: gateway
          image: example/gateway:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=gateway
            - --revision=$(REVISION)
            - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
            - --kill-after=25s
            - --on-stopping=http://localhost:8080/drain # What preStop would do, if anything.
            - --stop-delay=1s # For the Service to drop this pod.
            - --listen=:9090
            - --ride-out=5m # Under a NetworkPolicy, add networkpolicy.yaml.
            - --label-pod=role=leader
            - --health-url=http://localhost:8080/healthz
            - --events
            - --
            - gateway # The image's own ENTRYPOINT and CMD.
          env:
            - name: REVISION
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['pod-template-hash']"}}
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
