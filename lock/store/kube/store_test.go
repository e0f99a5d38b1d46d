package kube_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock/store/kube"
	"leaderexec/lock/store/storetest"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/tools"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, server *cluster.Cluster, access cluster.Access) *kube.Store {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, server.WriteKubeconfig(path, access))
	found, err := kube.Find(kube.Options{Kubeconfig: path, UserAgent: "leaderexec/test"})
	check(t, err)
	store, err := kube.NewStore(found)
	check(t, err)
	return store
}

func TestStore(t *testing.T) {
	check(t, tools.Use("server"))
	server, err := cluster.Start()
	check(t, err)
	defer server.Stop()
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		namespace, err := server.NewNamespace()
		check(t, err)
		return storetest.Subject{Store: open(t, server, cluster.Access{Namespace: namespace}), Delete: func(name string) error {
			return server.Client.CoordinationV1().Leases(namespace).Delete(t.Context(), name, meta.DeleteOptions{})
		}}
	})
	t.Run("a timeout closes only a silent socket", func(t *testing.T) { timeOut(t, server) })
}

func timeOut(t *testing.T, server *cluster.Cluster) {
	proxy, err := server.NewProxy()
	check(t, err)
	defer proxy.Close()
	var from atomic.Pointer[string]
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/stuck") {
			<-r.Context().Done()
			return
		}
		from.Store(&r.RemoteAddr)
		upstream.ServeHTTP(w, r)
	})
	access := proxy.Access("default")
	relay, err := cluster.NewRelay(access.Address)
	check(t, err)
	defer relay.Close()
	access.Address = relay.Address()
	store := open(t, server, access)
	socket := func() string {
		_, err := store.Get(t.Context(), "quick")
		check(t, err)
		return *from.Load()
	}
	hang := func() <-chan error {
		ended := make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			_, err := store.Get(ctx, "stuck")
			ended <- err
		}()
		return ended
	}
	first := socket()
	for ended := hang(); len(ended) == 0; time.Sleep(50 * time.Millisecond) {
		socket()
	}
	if socket() != first {
		t.Fatal("a socket was closed while it brought answers")
	}
	relay.Strand() // Otherwise the server answers the ping that HTTP/2 sends with a cancellation.
	<-hang()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // HTTP/2 alone needs 45 s.
	defer cancel()
	for { // A request fails until the transport has noticed that its socket is closed.
		_, err := store.Get(ctx, "quick")
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			t.Fatalf("a silent socket is still in use: %v", err)
		}
	}
}
