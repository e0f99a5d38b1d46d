package inject

import (
	"context"
	"strconv"

	"leaderexec/internal/documents"
)

// proofMargin is how many seconds minReadySeconds exceeds --prove-after, so that a failing probe
// has time to show.
const proofMargin = 10

// configureRollout makes a long-running program ride out outages of the API server, and makes each
// new revision prove itself before the old pods are removed.
func (in *injection) configureRollout(context.Context) error {
	if in.runsToCompletion {
		return nil
	}
	in.chooseRideOut()
	if in.userConfig.Excludes("revision") {
		in.choose("rejoin", "")
		return nil
	}
	in.chooseRevision()

	if in.recreates && !in.record.HasStandbys {
		return nil // The old pod is gone before the new one starts, so there is none to keep.
	}
	in.keepOldPodsUntilProof()
	if !in.earlier.exists() && !in.record.HasStandbys && in.kind == deployment {
		in.warn("if unwrapped pods are running, this rollout still runs two copies at once, because unwrapped pods " +
			"take no Lease; the strategy Recreate would avoid that")
	}
	return nil
}

// chooseRideOut chooses auto, unless the pods keep an image of release 0.3.0, which would refuse that.
func (in *injection) chooseRideOut() {
	const fixed = "5m"
	if !in.keepsOldImage() || in.userGave("ride-out") {
		in.choose("ride-out", "auto")
		return
	}
	in.choose("ride-out", fixed)
	in.report("--ride-out stays %s, since the image of release 0.3.0 lacks auto; upgrade with a new --image", fixed)
}

// chooseRevision takes --revision from a field of the pod.
func (in *injection) chooseRevision() {
	if in.routing == routeByReadiness {
		// A pod becomes ready only by leading. So every pod must be a new revision and ask for a
		// trial, even in a rollback to a template that is already proven.
		in.chooseFromPod("revision", podName)
		in.chooseFromPod("pod-template", podTemplateHash)
		return
	}
	if in.userGave("revision") {
		return
	}
	if in.kind == deployment {
		in.chooseFromPod("revision", podTemplateHash)
	} else {
		in.chooseFromPod("revision", controllerRevisionHash)
	}
}

// keepOldPodsUntilProof raises minReadySeconds. A pod is ready during its trial, but must not count
// as available until it is proven.
func (in *injection) keepOldPodsUntilProof() {
	needed := ceilSeconds(in.userConfig.ProveAfter) + proofMargin

	minReadyPath := documents.Path{"spec", "minReadySeconds"}
	minReady, _ := strconv.Atoi(in.text(minReadyPath)) // The default is 0.
	if minReady < needed {
		in.set(minReadyPath, documents.From(needed))
		in.report("minReadySeconds is %d, so that old pods stay until a new release is proven", needed)
	}

	// The server requires the progress deadline to exceed minReadySeconds.
	deadlinePath := documents.Path{"spec", "progressDeadlineSeconds"}
	deadline, err := strconv.Atoi(in.text(deadlinePath))
	if err == nil && deadline <= needed {
		in.set(deadlinePath, documents.From(deadline+needed))
	}
}
