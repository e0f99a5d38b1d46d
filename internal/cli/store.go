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

// A Place is where the Leases are.
type Place struct {
	Store             lease.Store
	Server, Namespace string
	// With --local there is a directory, and otherwise the other two.
	dir     string
	Cluster *kube.Cluster
	remote  *kube.Store
}

// open makes no request, and creates nothing.
func (call *invocation) open() (Place, error) {
	if call.Local != "" {
		dir, err := filepath.Abs(call.Local)
		p := Place{Server: "local:" + dir, Namespace: cmp.Or(call.Namespace, defaultNamespace)}
		if p.Namespace != defaultNamespace {
			dir = filepath.Join(dir, p.Namespace)
		}
		store := local.NewStore(dir)
		store.TrustsRecords = call.RecordsRuns()
		p.dir, p.Store = dir, store
		return p, err
	}
	cluster, err := kube.Find(kube.Options{
		Kubeconfig: call.Kubeconfig, Context: call.Context, Namespace: call.Namespace,
		UserAgent: "leaderexec/" + Version(), Remedy: call.remedy, Warn: func(text string) { call.log.Warn().Msg(text) },
	})
	if err != nil {
		return Place{}, err
	}
	if _, err := namespaceName(cluster.Namespace); err != nil {
		return Place{}, fmt.Errorf("the configured namespace %w", err)
	}
	store, err := kube.NewStore(cluster)
	return Place{Store: store, remote: store, Server: cluster.Server(), Namespace: cluster.Namespace, Cluster: cluster}, err
}

// openAndLogIn is for commands that a signal simply kills.
func (call *invocation) openAndLogIn() (Place, error) {
	where, err := call.open()
	if err == nil {
		err = call.logIn(context.Background(), where)
	}
	return where, err
}

// Absence says that the place itself is missing, if that is known.
func (p Place) Absence() string {
	if p.remote == nil {
		if _, err := os.Stat(p.dir); errors.Is(err, fs.ErrNotExist) {
			return fmt.Sprintf("directory %q does not exist; check --local and --namespace", p.dir)
		}
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	if p.remote.NamespaceMissing(ctx) {
		return fmt.Sprintf("namespace %q does not exist on %s; check --namespace and --context", p.Namespace, p.Server)
	}
	return ""
}

// warnOfMissing keeps a mistyped name or namespace from reading like success.
func (call *invocation) warnOfMissing(where Place, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	if slot, err := where.Store.Get(ctx, name+"-0"); err == nil && slot.Exists() {
		call.log.Warn().Msgf("there is no Lease %q, but it has slots; name one, such as %s", name, slot.Name)
		return
	}
	call.log.Warn().Msg(cmp.Or(where.Absence(),
		fmt.Sprintf("there is no Lease %q in namespace %q of %s; check the name and --namespace", name, where.Namespace, where.Server)))
}

// ID is the same for two invocations that share Leases.
func (p Place) ID() string {
	server := p.Server
	if dir, isLocal := strings.CutPrefix(server, "local:"); isLocal {
		server = local.Resolve(dir)
	}
	return server + " " + p.Namespace
}
