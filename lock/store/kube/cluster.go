// Package kube keeps Leases in a Kubernetes API server. It uses client-go's
// REST layer alone: the full clientset would more than double the binary.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl accepts it.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options are kubectl's flags. Empty ones are found as kubectl finds them.
type Options struct {
	Kubeconfig, Context, Namespace string
	UserAgent                      string
	// Remedy says how to get the rights that are needed. The service account is
	// NAME, NAMESPACE:NAME, or empty for another kind of user.
	Remedy func(namespace, serviceAccount string) string
	// Warn, if set, hears each warning once, the server's included. It must not block.
	Warn func(text string)
}

// A Cluster is a server, credentials for it and a namespace.
type Cluster struct {
	Namespace string
	config    *rest.Config
	// options have the context filled in, so that loading them again finds the same cluster.
	options  Options
	warnings *warnings
}

// Find loads the configuration. It makes no request.
func Find(options Options) (*Cluster, error) {
	loader := options.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes configuration found; pass --kubeconfig, set KUBECONFIG or its current context, " +
			"mount a service account token, or use --store URL for PostgreSQL, or --local DIR to lock on this machine alone")
	}
	var namespace string
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf(`cannot load the Kubernetes configuration: %w; check --kubeconfig and --context with "kubectl config get-contexts"`, err)
	}
	if raw, err := loader.RawConfig(); err == nil {
		options.Context = cmp.Or(options.Context, raw.CurrentContext)
	}
	return &Cluster{Namespace: namespace, config: config, options: options, warnings: &warnings{warn: options.Warn}}, nil
}

func (o Options) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = o.Kubeconfig, nil, false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.Context}
	overrides.Context.Namespace = o.Namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Context names the kubeconfig's context that was chosen. A pod's service account has none.
func (c *Cluster) Context() string { return c.options.Context }

// Server is the server's address, without any credentials.
func (c *Cluster) Server() string {
	address, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return "an invalid address"
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// maxWarnings bounds what a server that words each warning anew can cost.
const maxWarnings = 32

type warnings struct {
	warn func(string)
	mu   sync.Mutex
	seen []string
}

func (w *warnings) once(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.warn != nil && len(w.seen) < maxWarnings && !slices.Contains(w.seen, text) {
		w.seen = append(w.seen, text)
		w.warn(text)
	}
}

// HandleWarningHeader implements [rest.WarningHandler].
func (w *warnings) HandleWarningHeader(_ int, _, text string) { w.once("the server warns: " + text) }
