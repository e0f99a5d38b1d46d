// Package backend opens the store that the flags select: Kubernetes, PostgreSQL or a local
// directory. It hides the differences between them that [lease.Store] does not cover, such as
// logging in and listing all namespaces.
//
// Read backend.go first. Each kind of store implements the driver interface in a file of its own.
package backend

import (
	"context"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/internal/printable"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/kube"
)

const (
	// defaultNamespace applies to the stores that have no kubeconfig to supply a namespace.
	defaultNamespace = "default"
	// loginTimeout leaves time for a person to log in with a browser. After it, waiting for the
	// credential plugin counts against the usual time limits.
	loginTimeout = 2 * time.Minute
	// loginNoticeDelay is how long a login may take before the log says what is being waited for.
	loginNoticeDelay = 2 * time.Second
)

// A Backend is where the Leases are stored: one namespace of one store.
type Backend struct {
	Store lease.Store
	// Server identifies the store in messages. It contains no password.
	Server    string
	Namespace string
	// Cluster is for requests about other objects than Leases. It is nil unless the store is Kubernetes.
	Cluster *kube.Cluster
	// RollsBack is set if restores and failovers, which take a Lease back in time, are routine.
	RollsBack bool

	driver driver
	log    zerolog.Logger
}

// A driver is the part of a Backend that differs between the kinds of store.
// Most methods are documented at the Backend method of the same name.
type driver interface {
	forCandidate(timing lease.Timing, log zerolog.Logger) (lease.Store, election.Feature)
	allNamespaces() Reader
	hasServer() bool
	ownAddress() string
	// canonicalServer is like Backend.Server, but the same for every way of spelling one store.
	canonicalServer() string
	// flags returns the flags that select the store, and their values.
	flags() []string
	// loginPlugin names the program that supplies credentials, or is "" if there is none.
	loginPlugin() string
	// logIn runs that program.
	logIn(ctx context.Context) error
	explainMissingNamespace() string
	// foundSlots reports that a Lease which this process uses has declared slots.
	foundSlots(name string, count int)
	close()
}

// A Reader lists and watches Leases. Every [lease.Store] is one.
type Reader interface {
	List(ctx context.Context, report func(lease.Record)) error
	Watch(ctx context.Context, name string, report func(lease.Record)) error
}

// Open returns the Backend that c selects. It sends no request and creates nothing.
// The version is leaderexec's own, for the User-Agent header.
func Open(c *config.Config, version string, log zerolog.Logger) (Backend, error) {
	switch {
	case c.Database != nil:
		return openPostgres(c, log), nil
	case c.Local != "":
		return openLocal(c, log)
	default:
		return openKubernetes(c, version, log)
	}
}

// Close closes the connection to a database. It does nothing for other stores or a zero Backend.
func (b Backend) Close() {
	if b.driver != nil {
		b.driver.close()
	}
}

// ID is equal for two invocations if they share their Leases.
func (b Backend) ID() string { return b.driver.canonicalServer() + " " + b.Namespace }

// Flags returns the flags with which another command finds the same Leases, for a person to paste.
// They are quoted for a shell, and contain no password.
func (b Backend) Flags() string {
	words := append(b.driver.flags(), "--namespace", b.Namespace)
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}

// ForCandidate returns the store for a candidate with the given timing, and the election feature
// that this kind of store needs.
func (b Backend) ForCandidate(timing lease.Timing, log zerolog.Logger) (lease.Store, election.Feature) {
	return b.driver.forCandidate(timing, log)
}

// AllNamespaces returns a Reader for the Leases of every namespace of the store.
func (b Backend) AllNamespaces() Reader { return b.driver.allNamespaces() }

// HasServer reports whether the store is reached through a server, unlike a local directory.
func (b Backend) HasServer() bool { return b.driver.hasServer() }

// OwnAddress returns this host's IP address on the route to the server.
func (b Backend) OwnAddress() string { return b.driver.ownAddress() }

// NeedsLogin reports whether [Backend.LogIn] has anything to do.
func (b Backend) NeedsLogin() bool { return b.driver.loginPlugin() != "" }

// LogIn waits for the kubeconfig's credential plugin, if there is one. Call it before any time
// limit starts, because the plugin may be waiting for a person.
func (b Backend) LogIn(ctx context.Context) error {
	if !b.NeedsLogin() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	notice := time.AfterFunc(loginNoticeDelay, func() {
		b.log.Info().Msgf("waiting for %s", b.driver.loginPlugin())
	})
	defer notice.Stop()
	return b.driver.logIn(ctx)
}

// ReadSlots reads the slots that a Lease has declared, and returns those that exist.
func (b Backend) ReadSlots(ctx context.Context, parent lease.Record) ([]lease.Record, error) {
	b.driver.foundSlots(parent.Name, parent.SlotCount())
	var slots []lease.Record
	for _, name := range lease.SlotNames(parent.Name, parent.SlotCount()) {
		slot, err := b.Store.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if slot.Exists() {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}
