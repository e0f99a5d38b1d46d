// Command node runs a command on a one-node Kubernetes, and ends the node with it.
// scripts/pods starts it as root, in a mount namespace of its own.
//
// It builds the images, and then starts itself again as PID 1 of new namespaces.
// When that process exits, the kernel removes every process, mount and link of the node.
//
//	node DIR COMMAND...
package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

// The node's users are these on the machine, where they own nothing else.
const firstID, idCount = 400_000, 1 << 16

// dir holds bin, images, manifests, tools and state.
var dir string

func at(parts ...string) string { return filepath.Join(append([]string{dir}, parts...)...) }

func check(err error) { rig.Must(0, err) }

func main() {
	if dir = os.Args[1]; os.Getpid() == 1 {
		os.Exit(serve(os.Args[2:]))
	}
	for _, name := range []string{"tools", "images", "state"} {
		check(os.Mkdir(at(name), 0o755))
	}
	check(os.Chown(at("state"), firstID, firstID))
	check(os.CopyFS(at("manifests"), os.DirFS("docs/manifests")))
	check(os.CopyFS(at("chart"), os.DirFS("testscripts/testdata/chart")))
	check(os.CopyFS(at("helm-plugin"), os.DirFS("packaging/helm")))
	// The cache is usually under a home directory, which the node's users may not enter.
	check(unix.Mount(os.Getenv("LEADEREXEC_TOOLS"), at("tools"), "", unix.MS_BIND, ""))
	check(unix.Mount("", at("tools"), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	writeLaunchers()
	buildImages()
	os.Exit(enter())
}

// libraries is where unpacked programs find what this machine lacks.
func libraries(folder string) string {
	return strings.Join(append(rig.Must(filepath.Glob(at("tools", folder, "usr/lib/*-linux-*"))), rig.Must(filepath.Glob(at("tools", folder, "lib/*-linux-*")))...), ":")
}

// writeLaunchers gives the programs that others call by name what they need to start.
func writeLaunchers() {
	// crun runs a copy of itself from memory, which cannot find its libraries by its own path.
	launchers := map[string]string{"crun": "env LD_LIBRARY_PATH=" + at("tools/runtime/lib") + " " + at("tools/runtime/bin/crun") + " --cgroup-manager=disabled"}
	extensions := rig.Must(filepath.Glob(at("tools/node/usr/lib/*-linux-*/xtables")))
	withLibraries := fmt.Sprintf("env LD_LIBRARY_PATH=%s XTABLES_LIBDIR=%s ", libraries("node"), strings.Join(extensions, ":"))
	launchers["ip"] = withLibraries + at("tools/node/bin/ip")
	for _, name := range strings.Fields("iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore") {
		launchers[name] = withLibraries + at("tools/node/usr/sbin/xtables-nft-multi") + " " + name
	}
	for name, line := range launchers {
		check(os.WriteFile(at("bin", name), []byte("#!/bin/sh\nexec "+line+" \"$@\"\n"), 0o755))
	}
}

// enter runs the node's PID 1, and returns its exit status.
func enter() int {
	runtime.LockOSThread() // Pdeathsig goes by the thread.
	ids := []syscall.SysProcIDMap{{HostID: firstID, Size: idCount}}
	node := exec.Command(at("bin/node"), os.Args[1:]...)
	node.Dir, node.Stdin, node.Stdout, node.Stderr = at("state"), os.Stdin, os.Stdout, os.Stderr
	node.Env = []string{
		"NODE=" + dir, "HOME=" + at("state"), "KUBECONFIG=" + at("state/kubeconfig"), "CONTAINERD_ADDRESS=/run/containerd/containerd.sock",
		"PATH=" + strings.Join([]string{
			at("bin"), at("tools/node/usr/bin"), at("tools", os.Getenv("LEADEREXEC_NODE_SERVER"), "bin"),
			at("tools/registry/usr/bin"), at("tools/helm3/bin"), "/usr/sbin:/usr/bin:/sbin:/bin",
		}, ":"),
	}
	node.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{}, Pdeathsig: syscall.SIGKILL,
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	process := rig.Must(rig.Launch(node))
	select {
	case <-stop:
		process.Signal(syscall.SIGKILL)
	case <-process.Done():
	}
	if status := process.Wait(); status >= 0 {
		return status
	}
	return 1
}
