package kube_test

import (
	"path/filepath"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock/kube"
	"leaderexec/lock/storetest"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/tools"
)

func TestStore(t *testing.T) {
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(t, tools.Use("server"))
	server, err := cluster.Start()
	check(t, err)
	defer server.Stop()
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		namespace, err := server.NewNamespace()
		check(t, err)
		path := filepath.Join(t.TempDir(), "kubeconfig")
		check(t, server.WriteKubeconfig(path, cluster.Access{Namespace: namespace}))
		found, err := kube.Find(kube.Options{Kubeconfig: path, UserAgent: "leaderexec/test"})
		check(t, err)
		store, err := kube.NewStore(found)
		check(t, err)
		return storetest.Subject{Store: store, Delete: func(name string) error {
			return server.Client.CoordinationV1().Leases(namespace).Delete(t.Context(), name, meta.DeleteOptions{})
		}}
	})
}
