# Prometheus rules. They take one scrape job, in one namespace, to be one Lease.
groups:
  - name: leaderexec
    rules:
      - alert: LeaderexecNoLeader
        expr: sum by (namespace, job) (leaderexec_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} leads.
      - alert: LeaderexecFlapping
        # The count is the Lease's own, so it survives the restarts that flapping causes.
        expr: delta(max by (namespace, job) (leaderexec_lease_transitions)[15m:1m]) > 6
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.job }} keeps changing.
