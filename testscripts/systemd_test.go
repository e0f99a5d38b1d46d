package testscripts

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// startUnit verifies a unit file of the docs, and runs its ExecStart.
func (s *scene) startUnit(name string) *candidate {
	systemd, unit := os.Getenv("LEADEREXEC_TEST_SYSTEMD"), string(must(os.ReadFile("../docs/"+name)))
	s.wantIn(unit, "\nKillMode=mixed\n", "\nRestart=", "\nOOMPolicy=continue\n", "\nSuccessExitStatus=143\n")
	unit = strings.NewReplacer("/usr/bin/leaderexec", staticBinary.get(), "/usr/local/bin/report", "true",
		"/etc/leaderexec/crontab", s.path("tab"), ":29090", "127.0.0.1:0", ":29091", "127.0.0.1:0").Replace(unit)
	s.check(os.WriteFile(s.path(name), []byte(unit), 0o644))
	libraries := slices.Concat(must(filepath.Glob(systemd+"/usr/lib/*-linux-*")), must(filepath.Glob(systemd+"/usr/lib/*-linux-*/systemd")),
		must(filepath.Glob(systemd+"/lib/*-linux-*")))
	// It exits 0 after most warnings.
	if said := s.run(0, "env", "LD_LIBRARY_PATH="+strings.Join(libraries, ":"), "SYSTEMD_UNIT_PATH="+systemd+"/lib/systemd/system:"+systemd+"/usr/lib/systemd/system",
		systemd+"/usr/bin/systemd-analyze", "verify", "--man=no", "./"+name); said != "" {
		s.Fatal(said)
	}

	line := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]
	a := s.launch("a", s.command("sh", "-c", "exec "+line))
	a.awaitLog("standing by")
	return a
}

func TestTheUnitFile(t *testing.T) {
	a := newScene(t).startUnit("report.service")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
}

func TestTheCrontabsUnitFile(t *testing.T) {
	s := newScene(t)
	s.write("tab", "@yearly true\n")
	a := s.startUnit("crontab.service")
	reload := regexp.MustCompile(`(?m)^ExecReload=(.*)`).FindStringSubmatch(string(must(os.ReadFile(s.path("crontab.service")))))[1]
	s.run(0, strings.Fields(strings.ReplaceAll(reload, "$MAINPID", strconv.Itoa(a.PID())))...)
	a.awaitLog("new=0")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
}
