package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
)

// A routing is the way in which Services are prevented from sending clients to standbys.
// It is zero if no Service balances over the pods.
type routing uint8

const (
	// routeByLabel adds the leader's label to each Service's selector. The Service is then empty
	// until some pod has that label.
	routeByLabel routing = iota + 1
	// routeByReadiness makes only the leader ready. It suits one replica with a rolling update, whose
	// unwrapped pod must continue to serve. With more replicas, it would stall every rollout.
	routeByReadiness
)

// drainSeconds is how long a Service takes to stop sending clients to a pod.
func (r routing) drainSeconds() int {
	switch r {
	case routeByLabel:
		return 1
	case routeByReadiness:
		return 2
	default:
		return 0
	}
}

var defaultLeaderLabel = config.PodLabel{Key: "leaderexec/role", Value: "leader"}

// leaderLabel returns the label that the leader puts on its pod.
func (in *injection) leaderLabel() config.PodLabel {
	return cmp.Or(in.userConfig.PodLabel, defaultLeaderLabel)
}

// service has only the fields that inject reads.
type service struct {
	Metadata named
	Spec     struct {
		Selector                 labels.Set
		Type                     string
		ClusterIP                string
		PublishNotReadyAddresses bool
	}
}

func (s service) isHeadless() bool { return s.Spec.ClusterIP == "None" }

func (s service) selects(podLabels labels.Set) bool {
	return len(s.Spec.Selector) > 0 && s.Spec.Selector.AsSelectorPreValidated().Matches(podLabels)
}

// balancesOver reports whether the Service distributes clients over pods with these labels. A
// headless Service does not: its purpose is to give each pod a name.
func (s service) balancesOver(podLabels labels.Set) bool {
	return !s.isHeadless() && s.Spec.Type != "ExternalName" && s.selects(podLabels)
}

// An inputService is a Service in the input, with its manifest.
type inputService struct {
	service
	object *documents.Object
}

// routeServices makes the workload's Services send clients only to the leader.
func (in *injection) routeServices(ctx context.Context) error {
	if in.userGave("label-pod") {
		in.expose(podName) // leaderexec needs the name of the pod to label.
	}
	if in.runsToCompletion {
		return nil
	}
	services, err := in.collectServices()
	if err != nil {
		return err
	}
	if len(services) == 0 {
		return nil
	}
	for _, s := range services {
		in.record.Services = append(in.record.Services, s.object.Name())
	}
	in.warnOfGKEHealthCheck(services)
	// The leader labels its pod with either routing, so that a later run can switch to the label.
	if err := in.chooseLeaderLabel(); err != nil {
		return err
	}

	readinessWorks := in.canRouteByReadiness(services)
	// Once a Service selects by the label, there may be standbys behind it, so it must continue to.
	mustUseLabel := in.earlier.SelectorKey != "" || in.record.HasStandbys
	if !mustUseLabel && !in.recreates && in.liveServiceHasLabel(ctx) {
		mustUseLabel = true
		if readinessWorks {
			in.warn("the cluster has had standbys, and applying this may drop them; give --replicas to keep them")
		}
	}

	if readinessWorks && !mustUseLabel {
		in.routing = routeByReadiness
		in.report("only the leader is ready, so that %s reaches no standby; "+
			"add replicas with --replicas, not with kubectl scale", in.serviceNames())
		return nil
	}
	in.addLabelToSelectors(services)
	in.routeByLabelAlone(services)
	if !mustUseLabel && !in.recreates {
		in.warn("%s is empty until a wrapped pod leads; "+
			"to avoid that, first give the running pods that label with kubectl label", in.serviceNames())
	}
	return nil
}

// collectServices returns the input's Services that balance over the pods, and warns of headless ones.
func (in *injection) collectServices() ([]inputService, error) {
	var found []inputService
	for _, o := range in.objectsOfKind("", "Service") {
		s, err := documents.Decode[service](o.Root)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o, wrongTypeError(err))
		}
		if s.isHeadless() && s.selects(in.podLabels) {
			in.warn("%s is headless and is not changed, so its name also resolves to standbys; give clients a "+
				"Service with a cluster IP", o)
		}
		if !s.balancesOver(in.podLabels) {
			continue
		}
		if other := in.otherWorkloadBehind(s); other != nil {
			return nil, fmt.Errorf("%s reaches the pods of %s too, and would lose them; "+
				"give it a selector for one of the two", o, other)
		}
		found = append(found, inputService{service: s, object: o})
	}
	return found, nil
}

// otherWorkloadBehind returns another workload over whose pods the Service balances, or nil.
func (in *injection) otherWorkloadBehind(s service) *documents.Object {
	for _, kind := range []workloadKind{deployment, statefulSet, daemonSet} {
		labelsPath := kind.templatePath().To("metadata", "labels")
		for _, o := range in.objectsOfKind(kind.group(), string(kind)) {
			podLabels, _ := documents.Decode[labels.Set](documents.Get(o.Root, labelsPath...))
			if o != in.target && s.balancesOver(podLabels) {
				return o
			}
		}
	}
	return nil
}

func (in *injection) chooseLeaderLabel() error {
	label := in.leaderLabel()
	if label.Value == "" || in.podLabels.Has(label.Key) {
		return errors.New("a Service needs a label that only the leader has; " +
			"give --label-pod a fixed value, and a key that the pods do not have yet")
	}
	in.expose(podName)
	in.choose("label-pod", label.Key+"="+label.Value)
	return nil
}

func (in *injection) canRouteByReadiness(services []inputService) bool {
	isRollingDeployment := in.kind == deployment && !in.recreates
	hasOneReplica := in.replicas <= 1 && in.autoscalerInInput() == ""
	ignoresReadiness := slices.ContainsFunc(services, func(s inputService) bool {
		return s.Spec.PublishNotReadyAddresses
	})
	// This routing needs a --revision of its own; see chooseRevision.
	return isRollingDeployment && hasOneReplica && !ignoresReadiness && in.mayChoose("revision")
}

// liveServiceHasLabel reports whether the first Service already selects by the leader's label in the
// cluster. That happens if the plain manifests are wrapped again after standbys have been added.
func (in *injection) liveServiceHasLabel(ctx context.Context) bool {
	if in.request.AssumeWrapped {
		return false
	}
	live, err := fetch[service](ctx, in, Query{Version: "v1", Resource: "services", Name: in.record.Services[0]})
	return err == nil && live.Spec.Selector.Has(in.leaderLabel().Key)
}

func (in *injection) addLabelToSelectors(services []inputService) {
	label := in.leaderLabel()
	in.routing = routeByLabel
	in.record.SelectorKey = label.Key
	for _, s := range services {
		documents.Set(s.object.Root, selectorPath.To(label.Key), documents.From(label.Value))
	}
	in.report("%s selects only the leader, by the label %s=%s", in.serviceNames(), label.Key, label.Value)
}

var publishPath = documents.Path{"spec", "publishNotReadyAddresses"}

// routeByLabelAlone saves clients the wait for the kubelet's next probe of a new leader. The label already
// means that the program is ready, but says nothing about the pod's other containers or its readiness gates.
func (in *injection) routeByLabelAlone(services []inputService) {
	hasOwnReadiness := func(c container) bool {
		return c.Name != in.container.Name && (c.ReadinessProbe != nil || c.StartupProbe != nil)
	}
	hasGates := documents.Len(in.target.Root, in.podPath.To("readinessGates")...) > 0
	if hasGates || slices.ContainsFunc(in.pod.allContainers(), hasOwnReadiness) || in.keepsOldImage() {
		return
	}
	for _, s := range services {
		if documents.Get(s.object.Root, publishPath...) != nil {
			continue // The user has decided.
		}
		documents.Set(s.object.Root, publishPath, documents.From(true))
		in.record.Published = append(in.record.Published, s.object.Name())
		in.report("%s gets publishNotReadyAddresses, since that label already means ready", s.object)
	}
}

// serviceNames lists the workload's Services, for a message.
func (in *injection) serviceNames() string {
	return "Service/" + strings.Join(in.record.Services, ", Service/")
}

// undoRouting removes the leader's label from the selectors. It requires every Service of the
// earlier injection, because one that is missing would keep a selector that no longer fits.
func (in *injection) undoRouting() error {
	for _, name := range in.earlier.Services {
		o := in.findObject("", "Service", name)
		if o == nil {
			return fmt.Errorf("it was wrapped together with Service/%s, which must change with it; "+
				"add that to the input", name)
		}
		if in.earlier.SelectorKey != "" {
			documents.Delete(o.Root, selectorPath.To(in.earlier.SelectorKey))
		}
		if slices.Contains(in.earlier.Published, name) {
			documents.Delete(o.Root, publishPath)
		}
	}
	return nil
}
