package inject

import (
	"context"
	"fmt"
	"maps"
	"testing"
)

// A fakeCluster has the JSON answer for each resource. It answers any other query with "{}".
type fakeCluster map[string]string

func (c fakeCluster) answer(_ context.Context, query Query) ([]byte, error) {
	if text, found := c[query.Resource]; found {
		return []byte(text), nil
	}
	return []byte("{}"), nil
}

// liveDeployment returns a Deployment whose container runs under leaderexec with the given flag.
func liveDeployment(flag string) string {
	pod := fmt.Sprintf(`{"containers": [{"name": "web", "command": [%q, %q, "--"]}]}`, binaryPath, flag)
	return `{"spec": {"template": {"spec": ` + pod + `}}}`
}

func TestScalingNeedsWrappedPods(t *testing.T) {
	const (
		runningPod = `{"items": [{"metadata": {"name": "old"}}]}`
		failedPod  = `{"items": [{"status": {"phase": "Failed"}}]}`
		leavingPod = `{"metadata": {"name": "old", "deletionTimestamp": "2027-01-01T00:00:00Z"}}`
		wrappedPod = `{"spec": {"containers": [{"name": "web", "command": ["` + binaryPath + `", "--lease=web", "--"]}]}}`
		budget     = `{"items": [{"metadata": {"name": "b"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}}]}`
		service    = `{"items": [{"metadata": {"name": "s"}, "spec": {"selector": {"app": "web"}}}]}`
	)
	for _, tt := range []struct {
		name string
		// answers override those of a cluster in which scaling is safe.
		answers fakeCluster
		// want is expected in the error, or else among the changes.
		want string
	}{
		{"all is wrapped", nil, "replicas: 3"},
		{"an unwrapped template", fakeCluster{"deployments": "{}"}, "in the cluster it is not wrapped"},
		{"another Lease", fakeCluster{"deployments": liveDeployment("--lease=x")}, "another Lease than web"},
		{"an unwrapped pod", fakeCluster{"pods": runningPod}, "its pod old is not wrapped"},
		{"an unwrapped pod that has ended", fakeCluster{"pods": failedPod}, "replicas: 3"},
		{"a terminating pod", fakeCluster{"pods": `{"items": [` + leavingPod + `]}`}, "its pod old is not wrapped"},
		{
			"a terminating pod with a successor",
			fakeCluster{"pods": `{"items": [` + leavingPod + `, ` + wrappedPod + `]}`}, "replicas: 3",
		},
		{"a Service that the input lacks", fakeCluster{"services": service}, "the cluster has Service/s"},
		{"an unwrapped ReplicaSet", fakeCluster{"replicasets": `{"items": [{}]}`}, "revisionHistoryLimit is 0"},
		{"a budget that the input lacks", fakeCluster{"poddisruptionbudgets": budget}, "has PodDisruptionBudget/b for its pods"},
		{"an unreadable answer", fakeCluster{"pods": ""}, "give --assume-wrapped"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			cluster := fakeCluster{"deployments": liveDeployment("--lease=web")}
			maps.Copy(cluster, tt.answers)
			_, result, err := runAgainst(cluster.answer, plain{}.String(), "--replicas=3")
			expectText(t, fmt.Sprint(err, result.Changes), tt.want)
		})
	}
}
