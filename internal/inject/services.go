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

// A routing is how a Service is kept from standbys. It is zero if there is no Service.
type routing uint8

const (
	// byLabel narrows its selector to the leader's label. That empties it until some pod has the label.
	byLabel routing = iota + 1
	// byReadiness has only the leader ready. It is for one replica with a rolling update, whose unwrapped
	// pod must go on serving. With more replicas it would stall every rollout.
	byReadiness
)

// delay is how many seconds a Service takes to drop a pod.
func (r routing) delay() int { return map[routing]int{byLabel: 1, byReadiness: 2}[r] }

var leaderLabel = config.PodLabel{Key: "leaderexec/role", Value: "leader"}

type service struct {
	Metadata named
	Spec     struct {
		Selector                 labels.Set
		Type, ClusterIP          string
		PublishNotReadyAddresses bool
	}
}

func (s service) selects(pods labels.Set) bool {
	return len(s.Spec.Selector) > 0 && s.Spec.Selector.AsSelectorPreValidated().Matches(pods)
}

// balancesOver leaves out a headless Service, which is there to name each pod.
func (s service) balancesOver(pods labels.Set) bool {
	return s.Spec.ClusterIP != "None" && s.Spec.Type != "ExternalName" && s.selects(pods)
}

func (in *injection) label() config.PodLabel { return cmp.Or(in.asked.PodLabel, leaderLabel) }

func (in *injection) route(ctx context.Context) error {
	if in.gave("label-pod") {
		in.variable(podName)
	}
	if in.finite {
		return nil
	}
	var found []*documents.Object
	readinessWorks := in.kind == deployment && in.replicas <= 1 && !in.recreates && !in.asked.Excludes("revision") && !in.gave("revision") && in.autoscalerInInput() == ""
	for _, o := range in.beside("", "Service") {
		s, err := documents.Read[service](o.Root)
		if err != nil {
			return fmt.Errorf("%s: %w", o, malformed(err))
		}
		if s.Spec.ClusterIP == "None" && s.selects(in.labels) {
			in.warn("%s is headless and is left alone, so its name also leads to standbys; give clients a Service with an address", o)
		}
		if !s.balancesOver(in.labels) {
			continue
		}
		if other := in.alsoServedBy(s); other != nil {
			return fmt.Errorf("%s reaches the pods of %s too, and would lose them; give it a selector for one of the two", o, other)
		}
		found, in.record.Services = append(found, o), append(in.record.Services, o.Name())
		readinessWorks = readinessWorks && !s.Spec.PublishNotReadyAddresses
	}
	if found == nil {
		return nil
	}
	label := in.label()
	if label.Value == "" || in.labels.Has(label.Key) {
		return errors.New("a Service needs a label that only the leader has; give --label-pod a fixed value, and a key that the pods do not have yet")
	}
	in.variable(podName)
	in.choose("label-pod", label.Key+"="+label.Value)
	services := "Service/" + strings.Join(in.record.Services, ", Service/")
	narrowed := in.earlier.Label != "" || in.record.Standbys
	if !narrowed && !in.recreates && in.narrowedInCluster(ctx) {
		if narrowed = true; readinessWorks {
			in.warn("the cluster has had standbys, and applying this may drop them; give --replicas to keep them")
		}
	}
	if readinessWorks && !narrowed {
		in.routing = byReadiness
		in.report("only the leader is ready, so that %s reaches no standby; add replicas with --replicas, not with kubectl scale", services)
		return nil
	}
	in.routing, in.record.Label = byLabel, label.Key
	for _, o := range found {
		documents.Set(o.Root, documents.Path{"spec", "selector", label.Key}, documents.From(label.Value))
	}
	in.report("%s selects only the leader, by the label %s=%s", services, label.Key, label.Value)
	if !narrowed && !in.recreates {
		in.warn("%s is empty until a wrapped pod leads; to avoid that, first give the running pods that label with kubectl label", services)
	}
	return nil
}

// narrowedInCluster keeps the first step, if it is run again, from widening a Service that has standbys behind it.
func (in *injection) narrowedInCluster(ctx context.Context) bool {
	if in.AssumeWrapped {
		return false
	}
	live, err := get[service](ctx, in, Query{Version: "v1", Resource: "services", Name: in.record.Services[0]})
	return err == nil && live.Spec.Selector.Has(in.label().Key)
}

func (in *injection) alsoServedBy(s service) *documents.Object {
	for _, k := range []kind{deployment, statefulSet, daemonSet} {
		for _, o := range in.beside(kinds[k].group, string(k)) {
			pods, _ := documents.Read[labels.Set](documents.Get(o.Root, templatePath(o).To("metadata", "labels")...))
			if o != in.Object && s.balancesOver(pods) {
				return o
			}
		}
	}
	return nil
}

// undoRouting needs every Service that was there. One that is left out would keep a selector that no longer fits.
func (in *injection) undoRouting() error {
	services := in.beside("", "Service")
	for _, name := range in.earlier.Services {
		i := slices.IndexFunc(services, func(o *documents.Object) bool { return o.Name() == name })
		if i < 0 {
			return fmt.Errorf("it was wrapped together with Service/%s, which must change with it; add that to the input", name)
		}
		if in.earlier.Label != "" {
			documents.Delete(services[i].Root, documents.Path{"spec", "selector", in.earlier.Label})
		}
	}
	return nil
}
