# For the Prometheus Operator: scrapes the wrapped pods of one namespace, standbys included, for ../alerts.yaml.
# Add the labels that your Prometheus selects monitors by. With kube-prometheus-stack, that is "release".
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: leaderexec
spec:
  selector: {} # Only the pods that have a port of this name are scraped.
  podMetricsEndpoints:
    - port: leaderexec
      relabelings:
        # The rules take each job to be one workload. A ReplicaSet has its Deployment's name and a suffix.
        - sourceLabels: [__meta_kubernetes_pod_controller_name]
          targetLabel: job
        - sourceLabels: [__meta_kubernetes_pod_controller_kind, __meta_kubernetes_pod_controller_name]
          regex: ReplicaSet;(.+)-[^-]+
          targetLabel: job
