package backend

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
	"leaderexec/lock/lease"
)

// open opens the backend of some flags, which sends no request.
func open(t *testing.T, flags ...string) Backend {
	t.Helper()
	c, err := config.Parse(append([]string{"leaderexec", "status"}, flags...), nil)
	if err != nil {
		t.Fatal(err)
	}
	b, err := Open(c, "test", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func create(t *testing.T, b Backend, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := b.Store.Swap(t.Context(), lease.Record{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
}

const kubeconfig = `
current-context: test
contexts: [{name: test, context: {cluster: test, namespace: team}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:1"}}]
`

func TestOpenSelectsTheStore(t *testing.T) {
	dir := t.TempDir()
	kubeconfigPath := filepath.Join(dir, "kubeconfig")
	if err := os.WriteFile(kubeconfigPath, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		flag, server, namespace string
		hasServer, hasCluster   bool
	}{
		{flag: "--local=" + dir, server: "local:" + dir, namespace: "default"},
		{flag: "--store=postgres://u:secret@127.0.0.1:1/db", server: "127.0.0.1:1", namespace: "default",
			hasServer: true},
		{flag: "--kubeconfig=" + kubeconfigPath, server: "127.0.0.1:1", namespace: "team", hasServer: true,
			hasCluster: true},
	} {
		b := open(t, tt.flag)
		if !strings.Contains(b.Server, tt.server) || strings.Contains(b.Server, "secret") ||
			b.Namespace != tt.namespace {
			t.Errorf("%s: got namespace %q of %s", tt.flag, b.Namespace, b.Server)
		}
		if b.HasServer() != tt.hasServer || (b.Cluster != nil) != tt.hasCluster || b.NeedsLogin() {
			t.Errorf("%s: opened the wrong kind of store", tt.flag)
		}
	}
}

func TestIDIsEqualForTheSameLeases(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	id := open(t, "--local", dir).ID()
	if other := open(t, "--local", link).ID(); other != id {
		t.Errorf("a link to the directory has the ID %q, not %q", other, id)
	}
	if open(t, "--local", dir, "--namespace", "other").ID() == id {
		t.Error("another namespace has the same ID")
	}
}

func TestMissingLeaseError(t *testing.T) {
	b := open(t, "--local", filepath.Join(t.TempDir(), "locks"))
	if err := b.MissingLeaseError("cron"); !strings.Contains(err.Error(), "does not exist; check --local") {
		t.Errorf("without the directory, got: %v", err)
	}
	create(t, b, "cron-a", "cron-b", "cron-c", "cron-d", "crontab")
	for name, ending := range map[string]string{
		"cron": "such as cron-a or cron-b or cron-c",
		"d":    "such as cron-d",
		"tab":  "check the name and --namespace",
	} {
		if err := b.MissingLeaseError(name); !strings.HasSuffix(err.Error(), ending) {
			t.Errorf("%s: got %q, want it to end in %q", name, err, ending)
		}
	}
}
