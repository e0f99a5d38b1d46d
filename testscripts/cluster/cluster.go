// Package cluster runs a throwaway kube-apiserver and etcd on loopback. Its Relay and Proxy put
// network faults between a client and a server. Read cluster.go first.
//
// It does not use controller-runtime's envtest, which imports all of client-go's informers and
// would add more than a minute to every build of the tests with an empty cache.
package cluster

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"leaderexec/testscripts/loopback"

	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// A Cluster is a running server, with an administrator's access to it.
type Cluster struct {
	Config *rest.Config
	Client *kubernetes.Clientset

	dir             string
	etcd, apiServer daemon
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

// Start returns once the server is ready, which takes about five seconds. The caller must call Stop.
func Start() (*Cluster, error) {
	dir, err := os.MkdirTemp("", "leaderexec-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start() error {
	port := loopback.FreePort()
	if err := c.createCredentials(port); err != nil {
		return err
	}
	etcdAddress := "127.0.0.1:" + loopback.FreePort()
	if err := c.startEtcd(etcdAddress); err != nil {
		return err
	}
	return c.startAPIServer(port, etcdAddress)
}

// createCredentials writes the server's certificates and keys, and sets Config and Client.
func (c *Cluster) createCredentials(port string) error {
	server, err := loopback.SelfSigned(pkix.Name{CommonName: "kube-apiserver"})
	if err != nil {
		return err
	}
	admin, err := loopback.SelfSigned(pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}})
	if err != nil {
		return err
	}
	files := map[string][]byte{"server.crt": server.Certificate, "server.key": server.Key, "admin.crt": admin.Certificate}
	for name, content := range files {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host:            "https://127.0.0.1:" + port + "/",
		TLSClientConfig: rest.TLSClientConfig{CAData: server.Certificate, CertData: admin.Certificate, KeyData: admin.Key},
		QPS:             1000,
		Burst:           2000,
	}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return err
}

func (c *Cluster) startEtcd(address string) error {
	path, err := Find("etcd")
	if err != nil {
		return err
	}
	c.etcd = daemon{
		path: path,
		args: []string{
			"--data-dir=" + c.path("etcd"),
			"--listen-client-urls=http://" + address,
			"--advertise-client-urls=http://" + address,
			"--listen-peer-urls=http://127.0.0.1:" + loopback.FreePort(),
			"--unsafe-no-fsync",
		},
		logFile:    c.path("etcd.log"),
		checkReady: func() error { return checkListening(address) },
	}
	return c.etcd.start()
}

func checkListening(address string) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (c *Cluster) startAPIServer(port, etcdAddress string) error {
	path, err := Find("kube-apiserver")
	if err != nil {
		return err
	}
	c.apiServer = daemon{
		path: path,
		args: []string{
			"--etcd-servers=http://" + etcdAddress,
			"--bind-address=127.0.0.1",
			"--advertise-address=127.0.0.1",
			"--secure-port=" + port,
			"--tls-cert-file=" + c.path("server.crt"),
			"--tls-private-key-file=" + c.path("server.key"),
			"--client-ca-file=" + c.path("admin.crt"),
			"--authorization-mode=RBAC",
			"--service-account-issuer=" + c.Config.Host,
			"--service-account-key-file=" + c.path("server.crt"),
			"--service-account-signing-key-file=" + c.path("server.key"),
			"--service-cluster-ip-range=10.0.0.0/24",
			"--allow-privileged",
			// No controller runs that would create each namespace's default service account.
			"--disable-admission-plugins=ServiceAccount",
			// The reconciler refuses a loopback address.
			"--endpoint-reconciler-type=none",
		},
		logFile:    c.path("kube-apiserver.log"),
		checkReady: c.checkReady,
	}
	return c.apiServer.start()
}

// checkReady also looks for the namespace "default", which the server creates in the background.
func (c *Cluster) checkReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := c.Client.RESTClient().Get().AbsPath("/healthz").Do(ctx).Error(); err != nil {
		return err
	}
	_, err := c.Client.CoreV1().Namespaces().Get(ctx, "default", meta.GetOptions{})
	return err
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// Stop ends both servers and removes their files.
func (c *Cluster) Stop() {
	c.apiServer.stop()
	c.etcd.stop()
	_ = os.RemoveAll(c.dir)
}

// Restart stops kube-apiserver and starts it again, on the same port and data.
func (c *Cluster) Restart() error {
	c.apiServer.stop()
	return c.apiServer.start()
}

// Address is the server's host and port.
func (c *Cluster) Address() string {
	return strings.TrimSuffix(strings.TrimPrefix(c.Config.Host, "https://"), "/")
}

// NewNamespace creates a namespace with a fresh name.
func (c *Cluster) NewNamespace() (string, error) {
	created, err := c.Client.CoreV1().Namespaces().Create(context.Background(),
		&core.Namespace{ObjectMeta: meta.ObjectMeta{GenerateName: "test-"}}, meta.CreateOptions{})
	return created.Name, err
}

// NewAccount creates a service account with no permissions, and returns a token for it.
func (c *Cluster) NewAccount(namespace, name string) (string, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	account := &core.ServiceAccount{ObjectMeta: meta.ObjectMeta{Name: name}}
	if _, err := accounts.Create(context.Background(), account, meta.CreateOptions{}); err != nil {
		return "", err
	}
	granted, err := accounts.CreateToken(context.Background(), name, &authentication.TokenRequest{}, meta.CreateOptions{})
	return granted.Status.Token, err
}

// Access is what goes into a kubeconfig. Empty fields mean the administrator's direct access.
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
