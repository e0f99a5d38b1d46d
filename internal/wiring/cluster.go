package wiring

import (
	"cmp"
	"fmt"

	"leaderexec/internal/config"
	"leaderexec/supervisor/feature/observe"
)

// addClusterObservers adds --label-pod and --events, which share a connection to Kubernetes.
func addClusterObservers(b *builder) error {
	labelsPod := b.process.Config.PodLabel.Key != ""
	if !labelsPod && !b.config.Events {
		return nil
	}
	connection, err := b.process.Backend.Cluster.Connect()
	if err != nil {
		return err
	}
	api := observe.API{Connection: connection, Namespace: b.process.Backend.Namespace}

	if labelsPod {
		if err := b.addPodLabel(api); err != nil {
			return err
		}
	}
	if b.config.Events {
		b.observe(observe.Events{API: api, Identity: b.spec.identity, Log: b.spec.log}.Observer())
	}
	return nil
}

func (b *builder) addPodLabel(api observe.API) error {
	settings := b.process.Config
	pod, err := config.ObjectName(cmp.Or(settings.PodName, b.plan.Election.About.Host))
	if err != nil {
		return fmt.Errorf("the host name cannot be a pod's, so give --pod-name: %w", err)
	}
	label := observe.PodLabel{
		API:     api,
		Pod:     pod,
		Key:     settings.PodLabel.Key,
		Value:   settings.PodLabel.Value,
		Recheck: b.config.Timing.Lease,
		Log:     b.spec.log,
	}
	b.observe(label.Observer())
	return nil
}
