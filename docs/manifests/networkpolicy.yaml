# Lets the replicas of deployment.yaml call each other, so that with --ride-out a standby can take over in seconds.
# For another workload, change the name and the label.
#
# Apply it only where other policies already restrict these pods. Alone, it would deny them all other traffic.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: leaderexec-scheduler
spec:
  podSelector:
    matchLabels: {app: scheduler}
  policyTypes: [Ingress, Egress] # Leave out a direction that no other policy restricts.
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: scheduler}
      ports:
        - port: leaderexec
  egress:
    - to:
        - podSelector:
            matchLabels: {app: scheduler}
      ports:
        - port: leaderexec
