package inject

import (
	"strconv"
	"strings"

	"leaderexec/internal/documents"
)

// Helm and Argo CD create a hook before the ordinary objects, so whatever it needs must be a hook too.

const (
	helmHookAnnotation   = "helm.sh/hook"
	helmWeightAnnotation = "helm.sh/hook-weight"
	// helmPolicyAnnotation, with the value "keep", stops Helm from deleting an object.
	helmPolicyAnnotation = "helm.sh/resource-policy"

	argoHookAnnotation = "argocd.argoproj.io/hook"
	argoWaveAnnotation = "argocd.argoproj.io/sync-wave"
)

// orderBeforeWorkload annotates a new object, so that it exists for as long as the workload's pods do.
// A hook gets no deletion policy, and so stays until it is created again.
func (in *injection) orderBeforeWorkload(root *documents.Node) {
	annotate := func(key, value string) { documents.Set(root, annotationPath(key), documents.From(value)) }
	precede := func(key string) {
		position, _ := strconv.Atoi(strings.TrimSpace(annotationOf(in.target, key))) // The default is 0.
		annotate(key, strconv.Itoa(position-1))
	}

	if events := annotationOf(in.target, helmHookAnnotation); events != "" {
		annotate(helmHookAnnotation, events)
		precede(helmWeightAnnotation)
	} else if kind := documents.Text(root, "kind"); kind == "ServiceAccount" || kind == "Role" || kind == "RoleBinding" {
		// While Helm uninstalls the workload, the leader still needs its permissions to release the Lease.
		annotate(helmPolicyAnnotation, "keep")
	}

	phases := annotationOf(in.target, argoHookAnnotation)
	if phases != "" {
		annotate(argoHookAnnotation, phases)
	}
	if phases != "" || annotationOf(in.target, argoWaveAnnotation) != "" {
		precede(argoWaveAnnotation)
	}
}
