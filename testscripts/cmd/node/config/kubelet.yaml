apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: "@DIR@/state/flex"
# Only the node itself can reach it.
authorization: {mode: AlwaysAllow}
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
# The node may not change cgroups, so no limit is enforced.
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
# How full this machine is says nothing about the tests.
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%, memory.available: 0%}
# Nothing answers there: the node has no DNS.
clusterDNS: [10.96.0.10]
resolvConf: ""
