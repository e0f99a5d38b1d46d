package inject

import (
	"context"
	"encoding/json"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Query asks the API server for one object, or without a Name for a list.
type Query struct {
	// Version is an apiVersion, such as "v1" or "apps/v1".
	Version string
	// Namespace may be empty, which means that of the kubeconfig.
	Namespace string
	Resource  string
	Name      string
	// Selector is the label selector for a list.
	Selector string
}

// A Cluster answers a Query with JSON. inject never writes to the cluster.
type Cluster func(context.Context, Query) ([]byte, error)

// fetch runs a query in the workload's namespace, and decodes the answer.
func fetch[T any](ctx context.Context, in *injection, query Query) (T, error) {
	query.Namespace = in.target.Namespace()
	if query.Namespace == "" {
		query.Namespace = in.request.Namespace
	}
	var value T
	text, err := in.request.Cluster(ctx, query)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(text, &value)
	return value, err
}

// fetchList is like fetch, and returns the items of a list.
func fetchList[T any](ctx context.Context, in *injection, query Query) ([]T, error) {
	list, err := fetch[struct{ Items []T }](ctx, in, query)
	return list.Items, err
}

// A liveWorkload is the workload as it is in the cluster.
type liveWorkload struct {
	Metadata meta.ObjectMeta
	Spec     struct {
		Replicas int
		Selector *meta.LabelSelector
		Template podTemplate
	}
}

func (in *injection) fetchWorkload(ctx context.Context) (liveWorkload, error) {
	query := Query{Version: in.kind.group() + "/v1", Resource: in.kind.plural(), Name: in.target.Name()}
	return fetch[liveWorkload](ctx, in, query)
}
