# For "promtool test rules", which scripts/test runs.
rule_files: [../../docs/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'leaderexec_leading{namespace="n", job="down", pod="a"}', values: 1 0x20}
      - {series: 'leaderexec_leading{namespace="n", job="down", pod="b"}', values: 0x21}
      - {series: 'leaderexec_leading{namespace="n", job="fine", pod="a"}', values: 1 0x20}
      - {series: 'leaderexec_leading{namespace="n", job="fine", pod="b"}', values: 0 1x20}
      - {series: 'leaderexec_leading{namespace="n", job="paused", pod="a"}', values: 1 0x20}
      - {series: 'leaderexec_paused{namespace="n", job="paused", pod="a"}', values: 1x21}
      - {series: 'leaderexec_leading{namespace="n", job="gone", pod="a"}', values: 1 1 stale}
      - {series: 'leaderexec_leading{namespace="n", job="replaced", pod="a"}', values: 1 1 stale}
      - {series: 'leaderexec_leading{namespace="n", job="replaced", pod="b"}', values: _ _ 1x20}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="restarted", pod="a"}', values: 0x8 50x12}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="fine", pod="a"}', values: 50x10 53x10}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="restless", pod="a"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: LeaderexecNoLeader
        exp_alerts:
          - exp_labels: {namespace: "n", job: down, severity: critical}
            exp_annotations: {summary: No replica of down leads.}
          - exp_labels: {namespace: "n", job: gone, severity: critical}
            exp_annotations: {summary: No replica of gone leads.}
      - eval_time: 20m
        alertname: LeaderexecFlapping
        exp_alerts:
          - exp_labels: {namespace: "n", job: restless, severity: warning}
            exp_annotations: {summary: The leader of restless keeps changing.}
  - interval: 1m
    input_series:
      # Each has a tick in its tenth minute. One replica of "fine" failed, and has not seen the other succeed.
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="fine", pod="a"}', values: 0x9 600x300}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="fine", pod="a"}', values: 0x310}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="fine", pod="b"}', values: 0x99 6000x210}
      - {series: 'leaderexec_next_run_timestamp_seconds{namespace="n", job="fine", pod="a"}', values: 87000x310}
      - {series: 'leaderexec_leading{namespace="n", job="fine", pod="a"}', values: 0x310}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="fine", pod="a"}', values: 0+1x310}
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="failing", pod="a"}', values: 0x9 600x300}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="failing", pod="a"}', values: 1x310}
      # Of a crontab's jobs one succeeds, one fails, and one has failed and is paused.
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="cron", lease="cron-fine"}', values: 0x9 600x300}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="cron", lease="cron-fine"}', values: 0x9 601x300}
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="cron", lease="cron-failing"}', values: 0x9 600x300}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="cron", lease="cron-failing"}', values: 1x310}
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="cron", lease="cron-paused"}', values: 0x9 600x300}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="cron", lease="cron-paused"}', values: 1x310}
      - {series: 'leaderexec_paused{namespace="n", job="cron", lease="cron-paused"}', values: 0x200 1x110}
      - {series: 'leaderexec_last_tick_timestamp_seconds{namespace="n", job="new", pod="a"}', values: 0x310}
      - {series: 'leaderexec_last_success_timestamp_seconds{namespace="n", job="new", pod="a"}', values: 0x310}
      - {series: 'leaderexec_next_run_timestamp_seconds{namespace="n", job="gone", pod="a"}', values: 600 stale}
      - {series: 'leaderexec_crontab_refused{namespace="n", job="cron"}', values: 0x9 1x300}
    alert_rule_test:
      - {eval_time: 9m, alertname: LeaderexecCrontabRefused}
      - eval_time: 20m
        alertname: LeaderexecCrontabRefused
        exp_alerts:
          - exp_labels: {namespace: "n", job: cron, severity: warning}
            exp_annotations: {summary: "The crontab of cron is bad, so it would not start again."}
      - {eval_time: 3h, alertname: LeaderexecRunOverdue}
      - {eval_time: 3h, alertname: LeaderexecNoLeader}
      - {eval_time: 3h, alertname: LeaderexecFlapping}
      - eval_time: 5h
        alertname: LeaderexecRunOverdue
        exp_alerts:
          - exp_labels: {namespace: "n", job: failing, severity: critical}
            exp_annotations: {summary: failing has not succeeded in time.}
          - exp_labels: {namespace: "n", job: cron, lease: cron-failing, severity: critical}
            exp_annotations: {summary: cron-failing has not succeeded in time.}
      - eval_time: 10m
        alertname: LeaderexecNoScheduler
        exp_alerts:
          - exp_labels: {namespace: "n", job: gone, severity: critical}
            exp_annotations: {summary: No replica of gone is there for its next tick.}
  - interval: 30s
    input_series:
      - {series: 'leaderexec_renewal_failures_total{namespace="n", job="cut", pod="a"}', values: 0x10 6 14}
      - {series: 'leaderexec_renewal_failures_total{namespace="n", job="blip", pod="a"}', values: 0x10 1 1}
      - {series: 'leaderexec_riding_out{namespace="n", job="cut", pod="a"}', values: 0x10 1 1}
      - {series: 'leaderexec_riding_out{namespace="n", job="blip", pod="a"}', values: 0x12}
    alert_rule_test:
      - eval_time: 6m
        alertname: LeaderexecRenewalsFailing
        exp_alerts:
          - exp_labels: {namespace: "n", job: cut, severity: warning}
            exp_annotations: {summary: The leader of cut has trouble renewing its Lease.}
      - eval_time: 6m
        alertname: LeaderexecRidingOut
        exp_alerts:
          - exp_labels: {namespace: "n", job: cut, severity: critical}
            exp_annotations: {summary: "cut runs without its API server, and is stopped when --ride-out has passed."}
  - interval: 1m
    input_series:
      - {series: 'leaderexec_ready_overdue{namespace="n", job="unready", pod="a"}', values: 0 1x300}
      - {series: 'leaderexec_ready_overdue{namespace="n", job="recovered", pod="a"}', values: 1x3 0x300}
      - {series: 'leaderexec_paused_without_end{namespace="n", job="cron", lease="cron-forgotten"}', values: 1x300}
      - {series: 'leaderexec_paused_without_end{namespace="n", job="cron", lease="cron-resumed"}', values: 1x60 0x240}
    alert_rule_test:
      - eval_time: 5m
        alertname: LeaderexecLeaderNotReady
        exp_alerts:
          - exp_labels: {namespace: "n", job: unready, severity: critical}
            exp_annotations: {summary: "The leader of unready keeps failing its ready check, so nobody serves."}
      - eval_time: 30m
        alertname: LeaderexecPauseForgotten
      - eval_time: 250m
        alertname: LeaderexecPauseForgotten
        exp_alerts:
          - exp_labels: {namespace: "n", job: cron, lease: cron-forgotten, severity: warning}
            exp_annotations: {summary: "cron-forgotten has been paused for four hours, with no end."}
