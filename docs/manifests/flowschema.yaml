# Optional, for Kubernetes 1.29 and later. It gives these service accounts' Lease
# requests the priority that the cluster's own elections have on a busy server.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: leaderexec
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: default, name: scheduler}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [default]
          verbs: [get, create, update]
