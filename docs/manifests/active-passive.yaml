# A Service that reaches the leader alone. Standbys are ready too, so that rollouts continue.
#   leaderexec inject --image example/leaderexec:v1 --replicas 2 --assume-wrapped --stop-signal TERM --events -f plain/active-passive.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: gateway, leaderexec/role: leader}
  ports:
    - {port: 80, targetPort: http}
  publishNotReadyAddresses: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leaderexec-gateway
  annotations:
    leaderexec/made-for: Deployment/gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-gateway
  annotations:
    leaderexec/made-for: Deployment/gateway
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gateway]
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
  name: leaderexec-gateway
  annotations:
    leaderexec/made-for: Deployment/gateway
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-gateway}
subjects:
  - {kind: ServiceAccount, name: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  annotations:
    leaderexec/injected: |
      v: 2
      container: gateway
      chosen: [--lease=gateway, --label-pod=leaderexec/role=leader, --ride-out=auto, --revision=$(LEADEREXEC_POD_REVISION), '--health-url=http://$(LEADEREXEC_POD_IP):8080/healthz', '--on-stopping=http://$(LEADEREXEC_POD_IP):8080/drain', --stop-delay=1s, --kill-after=62s, '--listen=:29090']
      replicas: 1
      standbys: true
      services: [gateway]
      label: leaderexec/role
      published: [gateway]
      added: [container/readinessProbe, container/ports/leaderexec, /spec/strategy, pod/topologySpreadConstraints, pod/affinity/podAntiAffinity, pod/initContainers/leaderexec, pod/volumes/leaderexec, container/volumeMounts/leaderexec, container/env/LEADEREXEC_POD_NAME, container/env/LEADEREXEC_POD_REVISION, container/env/LEADEREXEC_POD_IP]
      replaced:
        - at: /spec/minReadySeconds
          now: 20
        - at: container/lifecycle/preStop
          was:
            httpGet: {path: /drain, port: http}
        - at: pod/terminationGracePeriodSeconds
          now: 67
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
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tmp,leaderexec
        leaderexec/labels-by-status: "true"
        traffic.sidecar.istio.io/excludeInboundPorts: "29090"
        traffic.sidecar.istio.io/excludeOutboundPorts: "29090"
    spec:
      serviceAccountName: gateway
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532 # Or the image's own user.
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: leaderexec, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: gateway
          image: example/gateway:v1
          command:
            - /opt/leaderexec/leaderexec
            - --lease=gateway
            - --label-pod=leaderexec/role=leader
            - --ride-out=auto
            - --revision=$(LEADEREXEC_POD_REVISION)
            - --health-url=http://$(LEADEREXEC_POD_IP):8080/healthz
            - --on-stopping=http://$(LEADEREXEC_POD_IP):8080/drain
            - --stop-delay=1s
            - --kill-after=62s
            - --listen=:29090
            - --stop-signal=TERM
            - --events
            - --
            - gateway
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
          lifecycle: null
      terminationGracePeriodSeconds: 67
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gateway}
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gateway}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: gateway}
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
