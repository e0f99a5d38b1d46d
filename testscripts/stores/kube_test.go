package stores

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
)

func openKube(t *testing.T, server *cluster.Cluster, access cluster.Access) *kube.Store {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, server.WriteKubeconfig(path, access))
	found := try(kube.Find(kube.Options{Kubeconfig: path, UserAgent: "leaderexec/test"})).orFail(t)
	return try(kube.NewStore(found)).orFail(t)
}

func TestKubeContract(t *testing.T) {
	t.Parallel()
	server := sharedCluster(t)
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		t.Parallel()
		namespace := try(server.NewNamespace()).orFail(t)
		leases := server.Client.CoordinationV1().Leases(namespace)
		return storetest.Subject{
			Store:  openKube(t, server, cluster.Access{Namespace: namespace}),
			Delete: func(name string) error { return leases.Delete(t.Context(), name, meta.DeleteOptions{}) },
		}
	})
}

func TestKubeTimeoutClosesOnlyASilentSocket(t *testing.T) {
	t.Parallel()
	server := sharedCluster(t)

	// The proxy never answers for the Lease "stuck", and records where other requests come from.
	proxy := try(server.NewProxy()).orFail(t)
	defer proxy.Close()
	var lastClient atomic.Pointer[string]
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/stuck") {
			<-r.Context().Done()
			return
		}
		lastClient.Store(&r.RemoteAddr)
		upstream.ServeHTTP(w, r)
	})
	access := proxy.Access("default")
	relay := try(cluster.NewRelay(access.Address)).orFail(t)
	defer relay.Close()
	access.Address = relay.Address()
	store := openKube(t, server, access)

	readAndGetSocket := func() string {
		try(store.Get(t.Context(), "quick")).orFail(t)
		return *lastClient.Load()
	}
	startStuckRead := func() <-chan error {
		ended := make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			_, err := store.Get(ctx, "stuck")
			ended <- err
		}()
		return ended
	}

	// A socket that keeps bringing other responses survives a timeout.
	first := readAndGetSocket()
	ended := startStuckRead()
	for len(ended) == 0 {
		readAndGetSocket()
		time.Sleep(50 * time.Millisecond)
	}
	if readAndGetSocket() != first {
		t.Fatal("a socket was closed while it brought responses")
	}

	// A silent socket is replaced.
	relay.Strand() // Otherwise the server answers the ping that HTTP/2 sends with a cancellation.
	<-startStuckRead()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // HTTP/2 alone needs 45 s.
	defer cancel()
	for { // Requests fail until the transport has noticed that its socket is closed.
		_, err := store.Get(ctx, "quick")
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			t.Fatalf("a silent socket is still in use: %v", err)
		}
	}
}
