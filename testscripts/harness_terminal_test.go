package testscripts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Running commands on a pseudo-terminal.

// A terminal is a pseudo-terminal, with everything that it has shown in NAME.log.
type terminal struct {
	*candidate
	pty *os.File
}

func (s *scene) onTerminal(name string, cmd *exec.Cmd) terminal {
	master, slave, err := pty.Open()
	s.check(err)
	defer slave.Close()
	s.check(pty.Setsize(slave, &pty.Winsize{Rows: 24, Cols: 200}))
	// Non-blocking, so that closing it hangs up even during a read.
	fd := must(unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0))
	s.check(errors.Join(master.Close(), syscall.SetNonblock(fd, true)))
	master = os.NewFile(uintptr(fd), "pty")
	s.Cleanup(func() { _ = master.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	screen := must(os.Create(s.path(name + ".log")))
	go func() {
		defer screen.Close()
		_, err := io.Copy(screen, master)
		fmt.Fprintf(screen, "\n(the terminal has closed: %v)\n", err)
	}()
	return terminal{s.launch(name, cmd), master}
}

// shell is an interactive bash. Its jobs record their evidence under the name "a".
func (s *scene) shell() terminal {
	cmd := s.command("env", "--default-signal", "bash", "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "TERM=xterm", "HISTFILE=", `PS1=[$?]> `)
	term := s.onTerminal("a", cmd)
	term.awaitLog("[0]> ")
	return term
}

func (t terminal) press(keys string) { must(t.pty.WriteString(keys)) }

func (t terminal) typeCandidate(flags, job string) {
	t.press(strings.Join(t.scene.witnessCommand("a", flags, job), " ") + "\n")
}

// shellWithJob starts a job that ignores signals in the background of an interactive shell.
func (s *scene) shellWithJob() terminal {
	term := s.shell()
	term.press(strings.Join(s.witnessCommand("a", longLease+" --grace=0.1", "-deaf"), " ") + " &\n")
	term.awaitJob()
	supervisor := term.supervisor()
	s.Cleanup(func() { _ = syscall.Kill(supervisor, syscall.SIGKILL) })
	s.awaitRenewals("job", 2)
	return term
}
