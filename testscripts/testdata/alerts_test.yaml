# After changing the rules: promtool test rules testscripts/testdata/alerts_test.yaml
rule_files: [../../docs/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'leaderexec_leading{namespace="n", job="down", pod="a"}', values: 1 0x20}
      - {series: 'leaderexec_leading{namespace="n", job="down", pod="b"}', values: 0x21}
      - {series: 'leaderexec_leading{namespace="n", job="fine", pod="a"}', values: 1 0x20}
      - {series: 'leaderexec_leading{namespace="n", job="fine", pod="b"}', values: 0 1x20}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="fine", pod="a"}', values: 50x10 53x10}
      - {series: 'leaderexec_lease_transitions{namespace="n", job="restless", pod="a"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: LeaderexecNoLeader
        exp_alerts:
          - exp_labels: {namespace: "n", job: down, severity: critical}
            exp_annotations: {summary: No replica of down leads.}
      - eval_time: 20m
        alertname: LeaderexecFlapping
        exp_alerts:
          - exp_labels: {namespace: "n", job: restless, severity: warning}
            exp_annotations: {summary: The leader of restless keeps changing.}
