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
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: backup
          restartPolicy: Never
          volumes:
            - {name: leaderexec, emptyDir: {}}
          initContainers:
            - name: leaderexec
              image: example/leaderexec
              args: [install, /opt/leaderexec]
              volumeMounts:
                - {name: leaderexec, mountPath: /opt/leaderexec}
          containers:
            - name: backup
              image: example/backup
              command:
                - /opt/leaderexec/leaderexec
                - --lease=backup
                - --no-wait
                - --busy-exit-code=0
                - --max-run=2h
                - --kill-after=25s
                - --
                - backup
              volumeMounts:
                - {name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}
