// Command floor is the least that a wrapper can do on client-go's REST layer: a
// read, a watch, one write to acquire and one to release. It neither renews
// nor protects anything, and exists to be measured.
//
//	floor -lease NAME COMMAND [ARG...]
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	name := flag.String("lease", "job", "the Lease's name")
	flag.Parse()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: os.Getenv("KUBECONFIG")}, nil)
	config := must(loader.ClientConfig())
	namespace, _, _ := loader.Namespace()
	scheme := runtime.NewScheme()
	must(0, coordination.AddToScheme(scheme))
	config.APIPath, config.GroupVersion, config.QPS = "/apis", &coordination.SchemeGroupVersion, -1
	config.ContentType, config.NegotiatedSerializer = runtime.ContentTypeProtobuf, serializer.NewCodecFactory(scheme).WithoutConversion()
	client, ctx := must(rest.RESTClientFor(config)), context.Background()
	leases := func(verb string) *rest.Request { return client.Verb(verb).Namespace(namespace).Resource("leases") }

	lease := &coordination.Lease{}
	write := func(holder *string) error {
		lease.Name, lease.Spec.HolderIdentity, lease.ManagedFields = *name, holder, nil
		return leases("PUT").Name(*name).Body(lease).Do(ctx).Into(lease)
	}
	if err := leases("GET").Name(*name).Do(ctx).Into(lease); !apierrors.IsNotFound(err) {
		must(0, err)
	}
	for stream := watch.Interface(nil); lease.Spec.HolderIdentity != nil || write(new("floor")) != nil; {
		if stream == nil {
			stream = must(leases("GET").Param("watch", "true").Param("resourceVersion", "0").Param("fieldSelector", "metadata.name="+*name).Watch(ctx))
		}
		lease = (<-stream.ResultChan()).Object.(*coordination.Lease)
	}

	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	job := exec.Command(flag.Arg(0), flag.Args()[1:]...)
	must(0, job.Start())
	go func() { _ = job.Process.Signal(<-terms) }()
	_ = job.Wait()
	must(0, write(nil))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
