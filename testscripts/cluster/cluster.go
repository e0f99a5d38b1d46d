// Package cluster runs a throwaway kube-apiserver and etcd on loopback, and the
// means to break the way to them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A Cluster is a running server, with an administrator's access to it.
type Cluster struct {
	Config *rest.Config
	Client *kubernetes.Clientset
	env    *envtest.Environment
	dir    string
}

// Find returns the path of a program in $KUBEBUILDER_ASSETS or on PATH.
func Find(name string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf(`%w; first run: eval "$(scripts/tools server)"`, err)
	}
	return path, nil
}

// Start takes about five seconds.
func Start() (*Cluster, error) {
	log.SetLogger(logr.Discard())
	server, serverErr := Find("kube-apiserver")
	etcd, etcdErr := Find("etcd")
	dir, err := os.MkdirTemp("", "leaderexec-cluster-")
	if err := errors.Join(serverErr, etcdErr, err); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	// Said outright, since a variable could otherwise point envtest at the user's own cluster.
	c := &Cluster{dir: dir, env: &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute}}
	c.env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	// A short wait to stop, because open watches hold up a graceful one for a minute.
	c.env.ControlPlane.APIServer = &envtest.APIServer{Path: server, CertDir: dir, StopTimeout: time.Second}
	c.env.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	if c.Config, err = c.env.Start(); err == nil {
		c.Client, err = kubernetes.NewForConfig(c.Config)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends both servers and removes their files.
func (c *Cluster) Stop() {
	_ = c.env.Stop() // It reports the kill that the short timeout leads to.
	_ = c.env.ControlPlane.Etcd.Stop()
	_ = os.RemoveAll(c.dir)
}

// Restart stops kube-apiserver and starts it again, on the same port and data.
func (c *Cluster) Restart() error {
	_ = c.env.ControlPlane.APIServer.Stop()
	return c.env.ControlPlane.APIServer.Start()
}

// Address is the server's host and port.
func (c *Cluster) Address() string {
	return strings.TrimSuffix(strings.TrimPrefix(c.Config.Host, "https://"), "/")
}

// NewNamespace creates one with a fresh name.
func (c *Cluster) NewNamespace() (string, error) {
	created, err := c.Client.CoreV1().Namespaces().Create(context.Background(),
		&core.Namespace{ObjectMeta: meta.ObjectMeta{GenerateName: "test-"}}, meta.CreateOptions{})
	return created.Name, err
}

// NewAccount creates a service account with no rights, and returns a token for it.
func (c *Cluster) NewAccount(namespace, name string) (string, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	if _, err := accounts.Create(context.Background(), &core.ServiceAccount{ObjectMeta: meta.ObjectMeta{Name: name}}, meta.CreateOptions{}); err != nil {
		return "", err
	}
	granted, err := accounts.CreateToken(context.Background(), name, &authentication.TokenRequest{}, meta.CreateOptions{})
	return granted.Status.Token, err
}

// Access is what goes into a kubeconfig. What is left out is the administrator's, direct.
type Access struct {
	Namespace string
	Address   string
	CA        []byte
	User      *api.AuthInfo
}

// WriteKubeconfig writes a file with one context, "test".
func (c *Cluster) WriteKubeconfig(path string, access Access) error {
	if access.Address == "" {
		access.Address = c.Address()
	}
	if access.CA == nil {
		access.CA = c.Config.CAData
	}
	if access.User == nil {
		access.User = &api.AuthInfo{ClientCertificateData: c.Config.CertData, ClientKeyData: c.Config.KeyData}
	}
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"test": {Server: "https://" + access.Address, CertificateAuthorityData: access.CA}},
		AuthInfos:      map[string]*api.AuthInfo{"test": access.User},
		Contexts:       map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: access.Namespace}},
		CurrentContext: "test",
	}, path)
}
