package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"embed"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

const address = "10.77.0.1"

//go:embed config
var configs embed.FS

// serve is the node's PID 1. It returns the command's exit status.
func serve(command []string) int {
	go reap()
	isolate()
	configure()
	daemon("etcd", "--data-dir=etcd")
	daemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+address, "--cert-dir=certs",
		"--token-auth-file=config/tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--kubelet-preferred-address-types=InternalIP")
	daemon("containerd", "--config=config/containerd.toml")
	for _, image := range rig.Must(filepath.Glob(at("images/*.tar"))) {
		retry("ctr", "--namespace=k8s.io", "images", "import", image)
	}
	daemon("docker-registry", "serve", "config/registry.yaml")
	pushImages()
	retry("kubectl", "get", "--raw=/readyz")
	daemon("kube-controller-manager", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--flex-volume-plugin-dir=flex",
		"--root-ca-file=certs/apiserver.crt", "--service-account-private-key-file=signing.key")
	daemon("kube-scheduler", "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
	daemon("kubelet", "--kubeconfig=kubeconfig", "--config=config/kubelet.yaml", "--root-dir="+at("state/kubelet"), "--cert-dir=kubelet-certs", "--node-ip="+address)
	daemon("kube-proxy", "--config=config/kube-proxy.yaml")
	retry("kubectl", "wait", "--for=condition=Ready", "node/node", "--timeout=5s")
	retry("kubectl", "get", "serviceaccount/default", "configmap/kube-root-ca.crt")
	_, exited := start([]uintptr{0, 1, 2}, command...)
	return <-exited
}

// isolate changes only this node's own mounts and network.
func isolate() {
	check(unix.Sethostname([]byte("node")))
	check(unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
	// The kubelet tries to tune these, and continues if it may not.
	for _, path := range []string{"/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs"} {
		once("mount", "--bind", "-o", "ro", path, path)
	}
	for line := range strings.Lines(string(rig.Must(os.ReadFile("/proc/mounts")))) {
		if path := strings.Fields(line)[1]; strings.HasPrefix(path, "/sys/fs/cgroup") {
			once("mount", "-o", "remount,bind,ro", path)
		}
	}
	if _, err := os.Stat("/sys/fs/cgroup/unified"); err == nil {
		check(unix.Mount("tmpfs", "/sys/fs/cgroup/unified", "tmpfs", unix.MS_RDONLY, "")) // crun refuses a mixture of versions.
	}
	for _, path := range []string{"/run", "/var/lib", "/var/log"} {
		check(unix.Mount("tmpfs", path, "tmpfs", 0, "mode=755"))
	}
	check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
	// Packets for a Service need some route before they are translated, so there is one to nowhere.
	for _, line := range []string{"link set lo up", "link add nowhere up type bridge", "address add " + address + "/24 dev nowhere", "route add default dev nowhere"} {
		once(append([]string{"ip"}, strings.Fields(line)...)...)
	}
}

func configure() {
	check(os.Mkdir("logs", 0o755))
	check(os.Mkdir("config", 0o755))
	fill := strings.NewReplacer("@DIR@", dir, "@ADDRESS@", address, "@TOKEN@", rand.Text())
	for _, entry := range rig.Must(configs.ReadDir("config")) {
		path := "config/" + entry.Name()
		check(os.WriteFile(path, []byte(fill.Replace(string(rig.Must(configs.ReadFile(path))))), 0o600))
	}
	check(os.Rename("config/kubeconfig", "kubeconfig"))
	key := rig.Must(x509.MarshalECPrivateKey(rig.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	check(os.WriteFile("signing.key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), 0o600))
}

// children says where to send the exit status of each process that was started here.
var children = struct {
	sync.Mutex
	exits map[int]chan<- int
}{exits: map[int]chan<- int{}}

// reap is the only caller of wait4, since orphans come to PID 1 too.
func reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		children.Lock()
		if exit, ours := children.exits[pid]; ours {
			exit <- status.ExitStatus()
			delete(children.exits, pid)
		}
		children.Unlock()
	}
}

func start(streams []uintptr, words ...string) (pid int, exited <-chan int) {
	children.Lock()
	defer children.Unlock()
	pid = rig.Must(syscall.ForkExec(rig.Must(exec.LookPath(words[0])), words, &syscall.ProcAttr{Env: os.Environ(), Files: streams}))
	exit := make(chan int, 1)
	children.exits[pid] = exit
	return pid, exit
}

func startLogged(words ...string) (pid int, exited <-chan int) {
	log := rig.Must(os.OpenFile("logs/"+words[0], os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644))
	defer log.Close()
	return start([]uintptr{log.Fd(), log.Fd(), log.Fd()}, words...)
}

// daemon keeps a program running, and its process ID in NAME.pid.
func daemon(words ...string) {
	go func() {
		for ; ; time.Sleep(time.Second) {
			pid, exited := startLogged(words...)
			check(os.WriteFile(words[0]+".pid", []byte(strconv.Itoa(pid)), 0o644))
			<-exited
		}
	}()
}

func once(words ...string) {
	if _, exited := start([]uintptr{0, 2, 2}, words...); <-exited != 0 {
		panic(fmt.Sprintf("%q failed", words))
	}
}

// retry waits until a command succeeds. If it never does, the logs say why.
func retry(words ...string) {
	if rig.Await(2*time.Minute, func() bool {
		_, exited := startLogged(words...)
		if <-exited == 0 {
			return true
		}
		time.Sleep(300 * time.Millisecond)
		return false
	}) {
		return
	}
	for _, path := range rig.Must(filepath.Glob("logs/*")) {
		log := rig.Must(os.ReadFile(path))
		fmt.Fprintf(os.Stderr, "--- %s\n%s\n", path, log[max(len(log)-2000, 0):])
	}
	panic(fmt.Sprintf("%q never succeeded", words))
}
