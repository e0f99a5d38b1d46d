# A nightly run that is skipped beside any other, a manual one included. It waits longer than the Lease of a run that was killed.
#   leaderexec inject --image example/leaderexec:v1 --stop-signal TERM --wait 20s --busy-exit-code 0 --max-run 2h -f plain/cronjob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-backup-cronjob
  annotations:
    leaderexec/made-for: CronJob/backup
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [backup]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-backup-cronjob
  annotations:
    leaderexec/made-for: CronJob/backup
    helm.sh/resource-policy: keep
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-backup-cronjob}
subjects:
  - {kind: ServiceAccount, name: backup}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
  annotations:
    leaderexec/injected: |
      v: 2
      container: backup
      chosen: [--lease=backup, --kill-after=30s, --events]
      replicas: 1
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
        - at: /spec/jobTemplate/spec/template/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes
          now: leaderexec
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      podReplacementPolicy: Failed # A pod that is still draining would pass for a live run.
      podFailurePolicy:
        rules:
          - action: FailJob # --max-run ran out, and would again.
            onExitCodes: {containerName: backup, operator: In, values: [124]}
          - action: Ignore # An eviction is no fault of the run's.
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        spec:
          serviceAccountName: backup
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532 # Or the image's own user.
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: leaderexec, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
          containers:
            - name: backup
              image: example/backup:v1
              command:
                - /opt/leaderexec/leaderexec
                - --lease=backup
                - --kill-after=30s
                - --events
                - --wait=20s
                - --busy-exit-code=0
                - --stop-signal=TERM
                - --max-run=2h
                # - --ride-out=auto # Survives an outage of the API server, but a killed run keeps the Lease about as long as it had run.
                - --
                - backup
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
          terminationGracePeriodSeconds: 35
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
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: leaderexec
