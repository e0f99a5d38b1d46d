# A nightly run that is skipped while any other holds the Lease, a manual one included.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leaderexec-backup
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [backup]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leaderexec-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leaderexec-backup}
subjects:
  - {kind: ServiceAccount, name: backup}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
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
          terminationGracePeriodSeconds: 30 # More than --kill-after.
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
            - name: backup
              image: example/backup:v1
              command:
                - /opt/leaderexec/leaderexec
                - --lease=backup
                - --wait=20s # More than the lease duration, so that a run that was killed is not taken for a live one.
                - --busy-exit-code=0
                - --max-run=2h
                - --stop-signal=TERM # The image's STOPSIGNAL, if it has one.
                - --kill-after=25s
                # - --ride-out=5m # Survives an outage of the API server, but a run that is killed then keeps the Lease for 5m42s.
                - --
                - backup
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
