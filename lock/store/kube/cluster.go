package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl supports this kind of login too.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options select a cluster, and say how to talk to the user about it.
type Options struct {
	// These are kubectl's flags. Empty ones default as they do in kubectl.
	Kubeconfig, Context, Namespace string

	UserAgent string
	// Remedy says how to grant the permissions that leaderexec needs. serviceAccount is NAME for an
	// account in the given namespace, NAMESPACE:NAME for any other, and empty for other users.
	Remedy func(namespace, serviceAccount string) string
	// Warn, if set, receives each distinct warning once, including the server's. It must not block.
	Warn func(text string)
}

func (o Options) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	rules.MigrationRules = nil
	rules.WarnIfAllMissing = false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: o.Context}
	overrides.Context.Namespace = o.Namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// A Cluster is an API server, credentials for it, and a namespace.
type Cluster struct {
	Namespace string
	config    *rest.Config
	// options has Context filled in, so that a reload finds the same cluster even if the
	// kubeconfig's current context has changed.
	options  Options
	warnings *warnings
}

// Find loads the kubeconfig, or the pod's service account. It makes no request.
func Find(options Options) (*Cluster, error) {
	loader := options.loader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes configuration found; " +
			"pass --kubeconfig, set KUBECONFIG or its current context, mount a service account token, " +
			"or use --store URL for PostgreSQL, or --local DIR to lock on this machine alone")
	}
	if err != nil {
		return nil, explainLoadError(err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, explainLoadError(err)
	}
	if raw, err := loader.RawConfig(); err == nil && options.Context == "" {
		options.Context = raw.CurrentContext
	}
	return &Cluster{
		Namespace: namespace,
		config:    config,
		options:   options,
		warnings:  &warnings{warn: options.Warn},
	}, nil
}

func explainLoadError(err error) error {
	return fmt.Errorf("cannot load the Kubernetes configuration: %w; "+
		`check --kubeconfig and --context with "kubectl config get-contexts"`, err)
}

// Context returns the name of the chosen kubeconfig context. It is empty for a pod's service account.
func (c *Cluster) Context() string { return c.options.Context }

func (c *Cluster) usesKubeconfig() bool { return c.Context() != "" }

// Server returns the server's URL, without any credentials.
func (c *Cluster) Server() string {
	address, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return "an invalid address"
	}
	public := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
	return public.String()
}

// proxy returns the host and port of the proxy that requests go through, or "" if there is none.
func (c *Cluster) proxy() string {
	chooseProxy := c.config.Proxy
	if chooseProxy == nil {
		chooseProxy = http.ProxyFromEnvironment
	}
	server, err := url.Parse(c.Server())
	if err != nil {
		return ""
	}
	proxy, err := chooseProxy(&http.Request{URL: server})
	if err != nil || proxy == nil {
		return ""
	}
	return proxy.Host
}
