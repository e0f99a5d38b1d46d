# A service that is slow to start. Every replica loads, and only the one that is told does any work.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: search
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-search
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [search]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-search
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-search}
subjects:
  - {kind: ServiceAccount, name: search}
---
apiVersion: v1
kind: Service
metadata:
  name: search
spec:
  selector: {app: search, role: leader}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: search
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # Or a release that failed its trial would block a drain.
  selector:
    matchLabels: {app: search}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 3 # So that one is still warm while another loads.
  # More than --prove-after (10s) and a failing readiness probe (6s), so that a pod on trial never counts.
  minReadySeconds: 20
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: "leaderexec,tmp" # Or an emptyDir keeps the node.
    spec:
      serviceAccountName: search
      terminationGracePeriodSeconds: 30 # More than --kill-after.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: search}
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
        - name: search
          image: example/search:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=search
            - --warm
            - --revision=$(REVISION)
            - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
            - --kill-after=25s
            - --listen=:9090
            - --ride-out=5m # Under a NetworkPolicy, add networkpolicy.yaml.
            - --label-pod=role=leader
            - --health-url=http://localhost:8080/healthz # Passes once it has loaded, told or not.
            - --health-start-period=5m # More than it takes to load.
            - --
            - search # It must wait for a line on LEADER_FD.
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
