package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"leaderexec/lock"
	"leaderexec/lock/kube"
	"leaderexec/lock/local"
)

const defaultNamespace = "default"

// A place is where the Leases are.
type place struct {
	store             lock.Store
	server, namespace string
	cluster           *kube.Cluster // Nil with --local.
}

// open makes no request, and creates nothing.
func (call *invocation) open() (place, error) {
	if call.local != "" {
		dir, err := filepath.Abs(call.local)
		p := place{server: "local:" + dir, namespace: cmp.Or(call.namespace, defaultNamespace)}
		if p.namespace != defaultNamespace {
			dir = filepath.Join(dir, p.namespace)
		}
		p.store = local.NewStore(dir)
		return p, err
	}
	cluster, err := kube.Find(kube.Options{
		Kubeconfig: call.kubeconfig, Context: call.context, Namespace: call.namespace,
		UserAgent: "leaderexec/" + Version(), Remedy: call.remedy,
	})
	if err != nil {
		return place{}, err
	}
	if _, err := namespaceName(cluster.Namespace); err != nil {
		return place{}, fmt.Errorf("the configured namespace %w", err)
	}
	store, err := kube.NewStore(cluster)
	return place{store: store, server: cluster.Server(), namespace: cluster.Namespace, cluster: cluster}, err
}

// id is the same for two invocations that share Leases. Call it once the directory exists.
func (p place) id() string {
	server := p.server
	if dir, isLocal := strings.CutPrefix(server, "local:"); isLocal {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			server = resolved
		}
	}
	return server + " " + p.namespace
}
