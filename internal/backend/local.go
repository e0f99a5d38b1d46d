package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/local"
)

// localDriver stores Leases as files on this machine.
type localDriver struct {
	store *local.Store
	// root is the absolute path of --local.
	root string
	// dir has the files of this namespace: root for the default namespace, or else a subdirectory.
	dir string
}

func openLocal(c *config.Config, log zerolog.Logger) (Backend, error) {
	root, err := filepath.Abs(c.Local)
	if err != nil {
		return Backend{}, err
	}
	namespace := cmp.Or(c.Namespace, defaultNamespace)
	dir := root
	if namespace != defaultNamespace {
		dir = filepath.Join(root, namespace)
	}
	store := local.NewStore(dir)
	store.TrustsRecords = c.RecordsRuns() || c.Crontab != ""
	return Backend{
		Store:     store,
		Server:    "local:" + root,
		Namespace: namespace,
		driver:    localDriver{store: store, root: root, dir: dir},
		log:       log,
	}, nil
}

func (d localDriver) forCandidate(lease.Timing, zerolog.Logger) (lease.Store, election.Feature) {
	return d.store, election.Base{}
}

func (d localDriver) allNamespaces() Reader {
	return local.Namespaces{Dir: d.root, Default: defaultNamespace}
}

func (d localDriver) explainMissingNamespace() string {
	if _, err := os.Stat(d.dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("directory %q does not exist; check --local and --namespace", d.dir)
	}
	return ""
}

func (d localDriver) flags() []string             { return []string{"--local", d.root} }
func (d localDriver) hasServer() bool             { return false }
func (d localDriver) ownAddress() string          { return "127.0.0.1" }
func (d localDriver) canonicalServer() string     { return local.Resolve(d.root) }
func (d localDriver) loginPlugin() string         { return "" }
func (d localDriver) logIn(context.Context) error { return nil }
func (d localDriver) foundSlots(string, int)      {}
func (d localDriver) close()                      {}
