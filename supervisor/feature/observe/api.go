package observe

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"leaderexec/lock/store/kube"
)

// requestTimeout outlasts an admission webhook, which may take 10s by default and 30s at most.
func requestTimeout(failures int) time.Duration {
	return 12 * time.Second * time.Duration(min(failures+1, 3))
}

// An API makes requests for core objects, on a connection that renewals do not share.
// It speaks plain JSON, because the core types would add megabytes to the binary.
type API struct {
	Connection *kube.Connection
	Namespace  string
	// failures counts the tries in a row that have failed.
	failures int
}

func (a API) request(method string, path ...string) *rest.Request {
	return a.Connection.Request(method).AbsPath(append([]string{"/api/v1/namespaces", a.Namespace}, path...)...).
		SetHeader("Accept", "application/json")
}

func (a API) do(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(a.failures))
	defer cancel()
	result := a.Connection.Do(ctx, request)
	body, _ := result.Raw()
	err := result.Error()
	if apierrors.IsForbidden(err) {
		err = a.Connection.Denied(err)
	}
	return body, err
}

func withJSON[T any](request *rest.Request, contentType string, body T) *rest.Request {
	data, err := json.Marshal(body)
	if err != nil {
		panic(err) // The bodies hold only strings and numbers.
	}
	return request.SetHeader("Content-Type", contentType).Body(data)
}

// retryPause doubles from a tenth of a second up to ten seconds.
func retryPause(failures int) time.Duration {
	return min(100*time.Millisecond<<min(failures-1, 10), 10*time.Second)
}
