# Prometheus rules. They take one scrape job, in one namespace, to be one Lease, or one crontab.
# manifests/podmonitor.yaml has Prometheus scrape them in that way.
# Those about leading and ticks are silent while a Lease is paused.
groups:
  - name: leaderexec
    rules:
      - alert: LeaderexecNoLeader
        # With every replica down there is no series to sum, so this starts from those of the last day.
        # A workload that you remove fires for that day: silence it.
        expr: |
          count by (namespace, job) (max_over_time(leaderexec_leading[1d]))
          unless sum by (namespace, job) (leaderexec_leading) > 0
          unless count by (namespace, job) (max_over_time(leaderexec_next_run_timestamp_seconds[1d]))
          unless max by (namespace, job) (leaderexec_paused) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} leads.
      - alert: LeaderexecLeaderNotReady
        expr: |
          max by (namespace, job) (leaderexec_ready_overdue) > 0
          unless max by (namespace, job) (leaderexec_paused) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The leader of {{ $labels.job }} keeps failing its ready check, so nobody serves.
      - alert: LeaderexecPauseForgotten
        # The pause silences the other rules, so this one must exist.
        expr: max by (namespace, job, lease) (leaderexec_paused_without_end) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.lease $labels.job }} has been paused for four hours, with no end."
      - alert: LeaderexecFlapping
        # The count is the Lease's own, so it survives the restarts that flapping causes.
        # A replica that has not read the Lease yet gives 0, which is no count.
        expr: |
          delta(max by (namespace, job) (leaderexec_lease_transitions > 0)[15m:1m]) > 6
          unless count by (namespace, job) (max_over_time(leaderexec_next_run_timestamp_seconds[15m]))
          unless max by (namespace, job) (leaderexec_paused) > 0
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.job }} keeps changing.
  # These two are for every kind of job. Only --ride-out leaves the time to act before the job is stopped.
  - name: leaderexec-outages
    rules:
      - alert: LeaderexecRenewalsFailing
        expr: sum by (namespace, job) (increase(leaderexec_renewal_failures_total[2m])) > 2
        labels: {severity: warning}
        annotations:
          summary: The leader of {{ $labels.job }} has trouble renewing its Lease.
      - alert: LeaderexecRidingOut
        expr: max by (namespace, job) (leaderexec_riding_out) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} runs without its API server, and is stopped when --ride-out has passed."
  # With --schedule there is no leader between ticks, so these take the place of the first two.
  - name: leaderexec-schedules
    rules:
      - alert: LeaderexecRunOverdue
        # Nothing has succeeded since a tick that came three hours ago. Make that longer than --max-run,
        # plus six minutes on PostgreSQL for the wait after a failover.
        expr: |
          max by (namespace, job, lease) (leaderexec_last_success_timestamp_seconds)
          < max by (namespace, job, lease) (leaderexec_last_tick_timestamp_seconds offset 3h)
          unless max by (namespace, job, lease) (leaderexec_paused) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.lease $labels.job }} has not succeeded in time."
      - alert: LeaderexecCrontabRefused
        expr: max by (namespace, job) (leaderexec_crontab_refused) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The crontab of {{ $labels.job }} is bad, so it would not start again.
      - alert: LeaderexecNoScheduler
        expr: |
          count by (namespace, job) (max_over_time(leaderexec_next_run_timestamp_seconds[1d]))
          unless count by (namespace, job) (leaderexec_next_run_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is there for its next tick.
