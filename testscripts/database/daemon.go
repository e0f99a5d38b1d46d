package database

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"leaderexec/testscripts/rig"
)

// waitTimeout bounds every wait, and is far beyond what a busy machine needs.
const waitTimeout = time.Minute

// A daemon is a process with a folder and a port of its own.
type daemon struct {
	dir, port string
	process   *rig.Process
}

func fetched(variable string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	return "", fmt.Errorf(`%s is not set; first run: eval "$(scripts/tools database)"`, variable)
}

// unprivileged is for a program that refuses to run as root. It keeps the process ID.
func unprivileged(words ...string) []string {
	return append([]string{"unshare", "--map-user=65534", "--map-group=65534", "--"}, words...)
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) write(name, text string) error {
	return os.WriteFile(d.path(name), []byte(text), 0o600)
}

func (d *daemon) launch(words, env []string, ready func() bool) error {
	log, err := os.OpenFile(d.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = d.dir, rig.CleanEnv(d.dir, env...), log, log
	// A test that panics leaves no server behind.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGQUIT}
	if d.process, err = rig.Launch(cmd); err != nil {
		return err
	}
	if !rig.Await(waitTimeout, func() bool { return d.process.Exited() || ready() }) || d.process.Exited() {
		return fmt.Errorf("%q has not started:\n%s", words, d.Log())
	}
	return nil
}

func (d *daemon) end(sig syscall.Signal) {
	if d.process != nil {
		d.process.Signal(sig)
		d.process.Wait()
	}
}

// Close ends the process, and removes its files.
func (d *daemon) Close() {
	d.end(syscall.SIGQUIT)
	_ = os.RemoveAll(d.dir)
}

// Address is the host and the port.
func (d *daemon) Address() string { return "127.0.0.1:" + d.port }

// Log is all that the process has logged.
func (d *daemon) Log() string {
	text, _ := os.ReadFile(d.path("log"))
	return string(text)
}

// url always has a query, so that a caller can add "&name=value".
func (d *daemon) url(secure bool, database string, addresses ...string) string {
	login, query := User, "sslmode=disable"
	if secure {
		login, query = User+":"+Password, "sslmode=verify-full&sslrootcert="+url.QueryEscape(d.Certificate())
	}
	return fmt.Sprintf("postgres://%s@%s/%s?%s", login, strings.Join(addresses, ","), database, query)
}
