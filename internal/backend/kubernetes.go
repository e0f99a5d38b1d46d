package backend

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/internal/manifest"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/kube"
)

// kubernetesDriver stores Leases in a Kubernetes cluster.
type kubernetesDriver struct {
	config  *config.Config
	cluster *kube.Cluster
	store   *kube.Store
	// slots is the latest declaration of slots that this process has read, if any. The process needs
	// permissions for those slots too, even though its flags do not mention them.
	slots atomic.Pointer[declaredSlots]
}

// declaredSlots is the number of slots that a Lease has declared.
type declaredSlots struct {
	leaseName string
	count     int
}

func openKubernetes(c *config.Config, version string, log zerolog.Logger) (Backend, error) {
	d := &kubernetesDriver{config: c}
	var err error
	d.cluster, err = kube.Find(kube.Options{
		Kubeconfig: c.Kubeconfig,
		Context:    c.Context,
		Namespace:  c.Namespace,
		UserAgent:  "leaderexec/" + version,
		Warn:       func(text string) { log.Warn().Msg(text) },
		Remedy:     d.permissionRemedy,
	})
	if err != nil {
		return Backend{}, err
	}
	if _, err := config.NamespaceName(d.cluster.Namespace); err != nil {
		return Backend{}, fmt.Errorf("the configured namespace %w", err)
	}
	d.store, err = kube.NewStore(d.cluster)
	if err != nil {
		return Backend{}, err
	}
	return Backend{
		Store:     d.store,
		Server:    d.cluster.Server(),
		Namespace: d.cluster.Namespace,
		Cluster:   d.cluster,
		driver:    d,
		log:       log,
	}, nil
}

// permissionRemedy says how to get the permissions that this process needs, after access was denied.
func (d *kubernetesDriver) permissionRemedy(namespace, serviceAccount string) string {
	needs := *d.config
	slotCount := 0
	if slots := d.slots.Load(); slots != nil {
		needs.Leases = []string{slots.leaseName}
		slotCount = slots.count
	}
	return manifest.Remedy(&needs, slotCount, namespace, serviceAccount)
}

// flags has only what the user gave. A pod's own credentials are of no use on another machine.
func (d *kubernetesDriver) flags() (words []string) {
	if path := d.config.Kubeconfig; path != "" {
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		words = append(words, "--kubeconfig", path)
	}
	if d.config.Context != "" {
		words = append(words, "--context", d.config.Context)
	}
	return words
}

func (d *kubernetesDriver) foundSlots(name string, count int) {
	if count > 0 {
		d.slots.Store(&declaredSlots{leaseName: name, count: count})
	}
}

func (d *kubernetesDriver) forCandidate(lease.Timing, zerolog.Logger) (lease.Store, election.Feature) {
	return d.store, slotsFinder{driver: d}
}

// A slotsFinder is an election feature that tells the driver about the slots that a waiting
// candidate sees on its Lease. It never delays the candidate.
type slotsFinder struct {
	election.Base
	driver *kubernetesDriver
}

func (f slotsFinder) Waiting(v election.View) election.Advice {
	f.driver.foundSlots(v.Name, v.Slots)
	return election.Advice{}
}

func (d *kubernetesDriver) explainMissingNamespace() string {
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	if !d.store.NamespaceMissing(ctx) {
		return ""
	}
	return fmt.Sprintf("namespace %q does not exist on %s; check --namespace and --context",
		d.cluster.Namespace, d.cluster.Server())
}

func (d *kubernetesDriver) allNamespaces() Reader           { return d.store.Everywhere() }
func (d *kubernetesDriver) hasServer() bool                 { return true }
func (d *kubernetesDriver) ownAddress() string              { return d.store.OwnAddress() }
func (d *kubernetesDriver) canonicalServer() string         { return d.cluster.Server() }
func (d *kubernetesDriver) loginPlugin() string             { return d.store.Plugin() }
func (d *kubernetesDriver) logIn(ctx context.Context) error { return d.store.LogIn(ctx) }
func (d *kubernetesDriver) close()                          {}
