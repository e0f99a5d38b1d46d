package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"leaderexec/lock/kube"
	"leaderexec/lock/lease"
	"leaderexec/lock/local"
)

const (
	defaultNamespace = "default"
	// hintTimeout bounds a request that only improves a message.
	hintTimeout = 5 * time.Second
)

// A place is where the Leases are.
type place struct {
	store             lease.Store
	server, namespace string
	// With --local there is a directory, and otherwise the other two.
	dir     string
	cluster *kube.Cluster
	remote  *kube.Store
}

// open makes no request, and creates nothing.
func (call *invocation) open() (place, error) {
	if call.local != "" {
		dir, err := filepath.Abs(call.local)
		p := place{server: "local:" + dir, namespace: cmp.Or(call.namespace, defaultNamespace)}
		if p.namespace != defaultNamespace {
			dir = filepath.Join(dir, p.namespace)
		}
		store := local.NewStore(dir)
		store.TrustsRecords = call.recordsRuns()
		p.dir, p.store = dir, store
		return p, err
	}
	cluster, err := kube.Find(kube.Options{
		Kubeconfig: call.kubeconfig, Context: call.context, Namespace: call.namespace,
		UserAgent: "leaderexec/" + Version(), Remedy: call.remedy, Warn: func(text string) { call.log.Warn().Msg(text) },
	})
	if err != nil {
		return place{}, err
	}
	if _, err := namespaceName(cluster.Namespace); err != nil {
		return place{}, fmt.Errorf("the configured namespace %w", err)
	}
	store, err := kube.NewStore(cluster)
	return place{store: store, remote: store, server: cluster.Server(), namespace: cluster.Namespace, cluster: cluster}, err
}

// openAndLogIn is for commands that a signal simply kills.
func (call *invocation) openAndLogIn() (place, error) {
	where, err := call.open()
	if err == nil {
		err = call.logIn(context.Background(), where)
	}
	return where, err
}

// absence says that the place itself is missing, if that is known.
func (p place) absence() string {
	if p.remote == nil {
		if _, err := os.Stat(p.dir); errors.Is(err, fs.ErrNotExist) {
			return fmt.Sprintf("directory %q does not exist; check --local and --namespace", p.dir)
		}
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	if p.remote.NamespaceMissing(ctx) {
		return fmt.Sprintf("namespace %q does not exist on %s; check --namespace and --context", p.namespace, p.server)
	}
	return ""
}

// warnOfMissing keeps a mistyped name or namespace from reading like success.
func (call *invocation) warnOfMissing(where place, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	if slot, err := where.store.Get(ctx, name+"-0"); err == nil && slot.Exists() {
		call.log.Warn().Msgf("there is no Lease %q, but it has slots; name one, such as %s", name, slot.Name)
		return
	}
	call.log.Warn().Msg(cmp.Or(where.absence(),
		fmt.Sprintf("there is no Lease %q in namespace %q of %s; check the name and --namespace", name, where.namespace, where.server)))
}

// id is the same for two invocations that share Leases.
func (p place) id() string {
	server := p.server
	if dir, isLocal := strings.CutPrefix(server, "local:"); isLocal {
		server = local.Resolve(dir)
	}
	return server + " " + p.namespace
}
