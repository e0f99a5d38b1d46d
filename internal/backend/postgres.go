package backend

import (
	"cmp"
	"context"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/wait"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres"
)

// postgresDriver stores Leases as rows in a PostgreSQL database.
type postgresDriver struct {
	store     *postgres.Store
	server    string
	publicURL string
}

func openPostgres(c *config.Config, log zerolog.Logger) Backend {
	namespace := cmp.Or(c.Namespace, defaultNamespace)
	logError := func(text string) { log.Error().Msg(text) }
	d := postgresDriver{
		store:     postgres.NewStore(c.Database, namespace, logError),
		server:    c.Database.String(),
		publicURL: c.Database.PublicURL(),
	}
	return Backend{Store: d.store, Server: d.server, Namespace: namespace, RollsBack: true, driver: d, log: log}
}

// forCandidate adds a wait after a failover, because a failover can lose the last holder's writes.
func (d postgresDriver) forCandidate(timing lease.Timing, log zerolog.Logger) (lease.Store, election.Feature) {
	store := d.store.ForCandidate(timing)
	warn := func(text string) { log.Warn().Msg(text) }
	return store, &wait.AfterFailover{TrustedFrom: store.TrustedFrom, Explain: store.ExplainFailover, Warn: warn}
}

// explainMissingNamespace has nothing to say: a namespace is only a column of each row.
func (d postgresDriver) explainMissingNamespace() string { return "" }

func (d postgresDriver) allNamespaces() Reader       { return d.store.Everywhere() }
func (d postgresDriver) flags() []string             { return []string{"--store", d.publicURL} }
func (d postgresDriver) hasServer() bool             { return true }
func (d postgresDriver) ownAddress() string          { return d.store.OwnAddress() }
func (d postgresDriver) canonicalServer() string     { return d.server }
func (d postgresDriver) loginPlugin() string         { return "" }
func (d postgresDriver) logIn(context.Context) error { return nil }
func (d postgresDriver) foundSlots(string, int)      {}
func (d postgresDriver) close()                      { d.store.Close() }
