# A service that is slow to start. Every replica loads, and only the one that leads does any work.
#   leaderexec inject --image example/leaderexec:v1 --replicas 3 --assume-wrapped --stop-signal TERM --warm -f plain/warm.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: search
---
apiVersion: v1
kind: Service
metadata:
  name: search
spec:
  selector: {app: search, leaderexec/role: leader}
  ports:
    - {port: 80, targetPort: http}
  publishNotReadyAddresses: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leaderexec-search
  annotations:
    leaderexec/made-for: Deployment/search
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: search}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-search
  annotations:
    leaderexec/made-for: Deployment/search
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [search]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-search
  annotations:
    leaderexec/made-for: Deployment/search
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-search}
subjects:
  - {kind: ServiceAccount, name: search}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  annotations:
    leaderexec/injected: |
      v: 2
      container: search
      chosen: [--lease=search, --label-pod=leaderexec/role=leader, --ride-out=auto, --revision=$(LEADEREXEC_POD_REVISION), '--health-url=http://$(LEADEREXEC_POD_IP):8080/healthz', --health-start-period=330s, --stop-delay=1s, --kill-after=31s, '--listen=:29090', --events]
      replicas: 1
      standbys: true
      services: [search]
      label: leaderexec/role
      published: [search]
      added: [container/readinessProbe, container/ports/leaderexec, /spec/strategy, pod/topologySpreadConstraints, pod/affinity/podAntiAffinity, pod/initContainers/leaderexec, pod/volumes/leaderexec, container/volumeMounts/leaderexec, container/env/LEADEREXEC_POD_NAME, container/env/LEADEREXEC_POD_REVISION, container/env/LEADEREXEC_POD_IP]
      replaced:
        - at: /spec/minReadySeconds
          now: 20
        - at: container/startupProbe
          was:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 30
        - at: pod/terminationGracePeriodSeconds
          now: 36
        - at: container/livenessProbe
          was:
            httpGet: {path: /healthz, port: http}
        - at: container/resources/requests/memory
          was: 32Mi
          now: 64Mi
        - at: container/resources/limits/memory
          was: 224Mi
          now: 256Mi
        - at: /spec/template/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes
          was: tmp
          now: tmp,leaderexec
        - at: /spec/template/metadata/annotations/leaderexec~1labels-by-status
          now: "true"
        - at: /spec/template/metadata/annotations/traffic.sidecar.istio.io~1excludeInboundPorts
          now: "29090"
        - at: /spec/template/metadata/annotations/traffic.sidecar.istio.io~1excludeOutboundPorts
          now: "29090"
spec:
  replicas: 3
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
        leaderexec/labels-by-status: "true"
        traffic.sidecar.istio.io/excludeInboundPorts: "29090"
        traffic.sidecar.istio.io/excludeOutboundPorts: "29090"
    spec:
      serviceAccountName: search
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: search
          image: example/search:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=search
            - --label-pod=leaderexec/role=leader
            - --ride-out=auto
            - --revision=$(LEADEREXEC_POD_REVISION)
            - --health-url=http://$(LEADEREXEC_POD_IP):8080/healthz
            - --health-start-period=330s
            - --stop-delay=1s
            - --kill-after=31s
            - --listen=:29090
            - --events
            - --stop-signal=TERM
            - --warm
            - --
            - search # It must wait for a line on LEADER_FD.
          ports:
            - {name: leaderexec, containerPort: 29090}
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: leaderexec}
            timeoutSeconds: 5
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
          readinessProbe:
            httpGet: {path: /readyz, port: leaderexec}
            periodSeconds: 1
            timeoutSeconds: 5
          env:
            - name: LEADEREXEC_POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: LEADEREXEC_POD_REVISION
              valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''pod-template-hash'']'}}
            - name: LEADEREXEC_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          startupProbe: null
      terminationGracePeriodSeconds: 36
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: search}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: search}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: search}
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
  minReadySeconds: 20
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
