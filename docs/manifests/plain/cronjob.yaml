# A nightly run that is skipped beside any other, a manual one included. It waits longer than the Lease of a run that was killed.
#   leaderexec inject --image example/leaderexec:v1 --stop-signal TERM --wait 20s --busy-exit-code 0 --max-run 2h -f plain/cronjob.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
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
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532 # Or the image's own user.
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: tmp, emptyDir: {}}
          containers:
            - name: backup
              image: example/backup:v1
              command: [backup]
              resources:
                requests: {cpu: 50m, memory: 32Mi}
                limits: {memory: 224Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
