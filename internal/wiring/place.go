package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/internal/manifest"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/kube"
	"leaderexec/lock/store/local"
	"leaderexec/lock/store/postgres"
)

const (
	defaultNamespace = "default"
	// hintTimeout bounds a request that only improves a message.
	hintTimeout = 5 * time.Second
	// loginPatience leaves time for a person at a browser. After it, the wait counts like any other.
	loginPatience = 2 * time.Minute
)

// A Place is where the Leases are.
type Place struct {
	Store             lease.Store
	Server, Namespace string
	// There is a directory, a database, or else the other two.
	dir      string
	database *postgres.Store
	Cluster  *kube.Cluster
	remote   *kube.Store
	slots    *atomic.Pointer[foundSlots]
	log      zerolog.Logger
}

// foundSlots are those of a Lease that this process has read. It needs rights to them too.
type foundSlots struct {
	of    string
	count int
}

// noteSlots has a refusal's remedy include a Lease's slots.
func (p Place) noteSlots(name string, count int) {
	if count > 0 && p.slots != nil {
		p.slots.Store(&foundSlots{name, count})
	}
}

// slotsFinder does that for a candidate.
type slotsFinder struct {
	lock.Base
	place Place
}

func (f slotsFinder) Waiting(v election.View) election.Advice {
	if !v.Neighbour {
		f.place.noteSlots(v.Name, v.Slots)
	}
	return election.Advice{}
}

// Open makes no request, and creates nothing.
func Open(c *config.Config, version string, log zerolog.Logger) (Place, error) {
	if c.Database != nil {
		p := Place{Server: c.Database.String(), Namespace: cmp.Or(c.Namespace, defaultNamespace), log: log}
		p.database = postgres.NewStore(c.Database, p.Namespace, func(text string) { log.Error().Msg(text) })
		p.Store = p.database
		return p, nil
	}
	if c.Local != "" {
		dir, err := filepath.Abs(c.Local)
		p := Place{Server: "local:" + dir, Namespace: cmp.Or(c.Namespace, defaultNamespace), log: log}
		if p.Namespace != defaultNamespace {
			dir = filepath.Join(dir, p.Namespace)
		}
		store := local.NewStore(dir)
		store.TrustsRecords = c.RecordsRuns() || c.Crontab != ""
		p.dir, p.Store = dir, store
		return p, err
	}
	slots := new(atomic.Pointer[foundSlots])
	cluster, err := kube.Find(kube.Options{
		Kubeconfig: c.Kubeconfig, Context: c.Context, Namespace: c.Namespace,
		UserAgent: "leaderexec/" + version, Warn: func(text string) { log.Warn().Msg(text) },
		Remedy: func(namespace, account string) string {
			needs, count := *c, 0
			if found := slots.Load(); found != nil {
				needs.Leases, count = []string{found.of}, found.count
			}
			return manifest.Remedy(&needs, count, namespace, account)
		},
	})
	if err != nil {
		return Place{}, err
	}
	if _, err := config.NamespaceName(cluster.Namespace); err != nil {
		return Place{}, fmt.Errorf("the configured namespace %w", err)
	}
	store, err := kube.NewStore(cluster)
	return Place{Store: store, remote: store, Server: cluster.Server(), Namespace: cluster.Namespace, Cluster: cluster, slots: slots, log: log}, err
}

// ForCandidate returns the store for a candidate with the given timing, and the feature that this kind of store needs.
func (p Place) ForCandidate(timing lease.Timing, log zerolog.Logger) (lease.Store, election.Feature) {
	if p.database == nil {
		return p.Store, slotsFinder{place: p}
	}
	store := p.database.For(timing.Stated().Lease)
	warn := func(text string) { log.Warn().Msg(text) }
	return store, &wait.AfterFailover{TrustedFrom: store.TrustedFrom, Warn: warn}
}

// IsLocal reports whether there is no server.
func (p Place) IsLocal() bool { return p.dir != "" }

// Close says goodbye to a database.
func (p Place) Close() {
	if p.database != nil {
		p.database.Close()
	}
}

// A Source is what status needs of a Store.
type Source interface {
	List(context.Context, func(lease.Record)) error
	Watch(ctx context.Context, name string, report func(lease.Record)) error
}

// Everywhere has the Leases of all namespaces.
func (p Place) Everywhere() Source {
	if p.remote != nil {
		return p.remote.Everywhere()
	} else if p.database != nil {
		return p.database.Everywhere()
	}
	return local.Namespaces{Dir: strings.TrimPrefix(p.Server, "local:"), Default: defaultNamespace}
}

// ownAddress is this host's on the route to the server.
func (p Place) ownAddress() string {
	if p.database != nil {
		return p.database.OwnAddress()
	} else if p.remote == nil {
		return "127.0.0.1"
	}
	return p.remote.OwnAddress()
}

func (p Place) needsLogin() bool { return p.remote != nil && p.remote.Plugin() != "" }

// LogIn waits for a credential plugin, before any time limit starts.
func (p Place) LogIn(ctx context.Context) error {
	if !p.needsLogin() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	defer time.AfterFunc(2*time.Second, func() { p.log.Info().Msgf("waiting for %s", p.remote.Plugin()) }).Stop()
	return p.remote.LogIn(ctx)
}

// Absence says that the place itself is missing, if that is known.
func (p Place) Absence() string {
	if p.remote == nil {
		if _, err := os.Stat(p.dir); p.IsLocal() && errors.Is(err, fs.ErrNotExist) {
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

// Mistaken is for a name that has no Lease. It fails if the name is a part of others, such as a crontab's.
func (p Place) Mistaken(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	var near []string
	_ = p.Store.List(ctx, func(r lease.Record) { // Many may not list, and they go without the hint.
		if strings.HasPrefix(r.Name, name+"-") || strings.HasSuffix(r.Name, "-"+name) {
			near = append(near, r.Name)
		}
	})
	if near == nil {
		return nil
	}
	return fmt.Errorf("there is no Lease %q; name one that exists, such as %s", name, strings.Join(near[:min(len(near), 3)], " or "))
}

// Missing is the error for a name that has no Lease.
func (p Place) Missing(name string) error {
	if err := p.Mistaken(name); err != nil {
		return err
	}
	return errors.New(p.Lacks(name))
}

// Lacks says what to check for such a name, without looking for others like it.
func (p Place) Lacks(name string) string {
	return cmp.Or(p.Absence(), fmt.Sprintf("there is no Lease %q in namespace %q of %s; check the name and --namespace", name, p.Namespace, p.Server))
}

// WarnOfMissing keeps a mistyped name or namespace from reading like success.
func (p Place) WarnOfMissing(name string) { p.log.Warn().Msg(p.Missing(name).Error()) }

// Slots reads those of a Lease that exist.
func (p Place) Slots(ctx context.Context, of lease.Record) (slots []lease.Record, err error) {
	p.noteSlots(of.Name, of.SlotCount())
	for _, name := range lease.SlotNames(of.Name, of.SlotCount()) {
		slot, err := p.Store.Get(ctx, name)
		if err != nil {
			return nil, err
		} else if slot.Exists() {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// ID is the same for two invocations that share Leases.
func (p Place) ID() string {
	server := p.Server
	if dir, isLocal := strings.CutPrefix(server, "local:"); isLocal {
		server = local.Resolve(dir)
	}
	return server + " " + p.Namespace
}
