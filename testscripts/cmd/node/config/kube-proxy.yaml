apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: "@DIR@/state/kubeconfig"}
mode: iptables
clusterCIDR: 10.78.0.0/16
# All of these keep it from setting what belongs to the machine.
featureGates: {KubeletInUserNamespace: true}
oomScoreAdj: 0
iptables: {localhostNodePorts: false}
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
