package observe

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"leaderexec/lock/store/kube"
)

// An API sends requests for Kubernetes core objects, on a connection that renewals do not share.
// It uses plain JSON, because the generated core types would add megabytes to the binary.
type API struct {
	Connection *kube.Connection
	Namespace  string
}

func (a API) newRequest(method string, path ...string) *rest.Request {
	segments := append([]string{"/api/v1/namespaces", a.Namespace}, path...)
	return a.Connection.Request(method).AbsPath(segments...).SetHeader("Accept", "application/json")
}

// send returns the body of the response. failures is how often the caller has failed in a row.
func (a API) send(ctx context.Context, request *rest.Request, failures int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(failures))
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
		panic(err) // The bodies contain only strings, numbers and times.
	}
	return request.SetHeader("Content-Type", contentType).Body(data)
}

// requestTimeout grows from 12s to 36s with the number of failures. It has to outlast an admission
// webhook, which may take 10s by default and 30s at most.
func requestTimeout(failures int) time.Duration {
	return 12 * time.Second * time.Duration(min(failures+1, 3))
}

// retryDelay is 100ms after the first failure, and doubles up to 10s.
func retryDelay(failures int) time.Duration {
	doublings := min(failures-1, 10)
	return min(100*time.Millisecond<<doublings, 10*time.Second)
}
