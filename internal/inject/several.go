package inject

import (
	"errors"
	"fmt"
	"slices"

	"leaderexec/internal/documents"
)

// This file is for a run with several workloads. Each gets the same flags, where they can apply.

// requestFor leaves out --replicas and --container for a workload that they cannot be meant for, if they
// suit another. A chart's Deployment and its Job can then be wrapped together.
func requestFor(target *documents.Object, all []*documents.Object, request Request) Request {
	hasReplicas := func(o *documents.Object) bool { return kindOf(o).hasReplicas() }
	if !hasReplicas(target) && slices.ContainsFunc(all, hasReplicas) {
		request.Replicas = 0
	}
	hasContainer := func(o *documents.Object) bool {
		_, err := readWorkload(o, request.Container)
		return err == nil
	}
	if len(all) > 1 && !hasContainer(target) && slices.ContainsFunc(all, hasContainer) {
		request.Container = ""
	}
	return request
}

// checkAgainst refuses what cannot be right for both this workload and one that is already wrapped.
func (in *injection) checkAgainst(others []*injection) error {
	for _, other := range others {
		if in.request.Entrypoint != "" && in.container.Image != other.container.Image {
			return errors.New("--entrypoint describes one image, and the workloads have several; " +
				"wrap them one at a time, with a pipe from one inject to the next")
		}
		if !in.sharesNamespace(other.target) || !shareALease(in.finalConfig, other.finalConfig) {
			continue
		}
		if !in.userGave("lease") {
			return fmt.Errorf("it would share its Lease with %s, so only one of them would run; "+
				"wrap them one at a time, each with its own --lease", other.target)
		}
		in.warn("it shares its Lease with %s, so only one of them runs at a time", other.target)
	}
	return nil
}
