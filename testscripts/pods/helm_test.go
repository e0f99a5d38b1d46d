//go:build pods

package pods

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestAChartWithAHookIsInstalledAndUpgradedByHelm4(t *testing.T) {
	r := release{newSite(t, chartName)}
	r.render("") // It writes the file that the probe asks for.
	helm := filepath.Join(node, "tools/helm4/bin/helm")
	if output, err := exec.Command(helm, "plugin", "install", filepath.Join(node, "helm-plugin")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for i, version := range []string{"v1", "v2"} {
		args := []string{
			"upgrade", "--install", chartName, filepath.Join(node, "chart"), "--timeout=" + waitTimeout.String(),
			"--set=migration=" + version + ",release=" + version, "--post-renderer=leaderexec",
		}
		for _, arg := range []string{
			"inject", ownImage, "--namespace=" + r.namespace, "--container=web", "--workload=deployment/job", "--workload=job/migrate",
		} {
			args = append(args, "--post-renderer-args="+arg)
		}
		r.mustOutput("", helm, args...)
		if r.awaitStart(i+1).Token == 0 {
			t.Fatal("the Deployment runs without a Lease")
		}
	}
	got := string(rig.Must(os.ReadFile(filepath.Join(string(r.Evidence), "migrations"))))
	if got != "v1 under migrate\nv2 under migrate\n" {
		t.Errorf("the migrations were %q", got)
	}
}
