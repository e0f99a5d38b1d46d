# Prometheus rules. They take one scrape job, in one namespace, to be one Lease.
groups:
  - name: leaderexec
    rules:
      - alert: LeaderexecNoLeader
        # With every replica down there is no series to sum, so this starts from those of the last day.
        # A workload that you remove fires for that day: silence it.
        expr: |
          count by (namespace, job) (max_over_time(leaderexec_leading[1d]))
          unless sum by (namespace, job) (leaderexec_leading) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} leads.
      - alert: LeaderexecFlapping
        # The count is the Lease's own, so it survives the restarts that flapping causes.
        # A replica that has not read the Lease yet gives 0, which is no count.
        expr: delta(max by (namespace, job) (leaderexec_lease_transitions > 0)[15m:1m]) > 6
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.job }} keeps changing.
