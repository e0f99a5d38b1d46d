// Command stock is the plain wrapper that leaderexec is compared with, and its
// peer in tests: client-go's clientset and elector, releasing on exit.
//
//	stock [flags] COMMAND [ARG...]
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func main() {
	lease := flag.String("lease", "job", "the Lease's name")
	identity := flag.String("identity", "stock-"+strconv.Itoa(os.Getpid()), "the holder's name")
	duration := flag.Duration("lease-duration", 15*time.Second, "the other timings keep client-go's proportions")
	flag.Parse()
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: os.Getenv("KUBECONFIG")}, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		log.Fatal(err)
	}
	namespace, _, _ := loader.Namespace()
	client := kubernetes.NewForConfigOrDie(config)

	signalled, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	election, release := context.WithCancel(context.Background())
	var working sync.Mutex
	context.AfterFunc(signalled, func() {
		working.Lock()
		defer working.Unlock()
		release()
	})
	leaderelection.RunOrDie(election, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: meta.ObjectMeta{Namespace: namespace, Name: *lease}, Client: client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: *identity},
		},
		LeaseDuration: *duration, RenewDeadline: *duration * 2 / 3, RetryPeriod: *duration * 2 / 15, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) {
				working.Lock()
				defer working.Unlock()
				defer release()
				job := exec.CommandContext(leading, flag.Arg(0), flag.Args()[1:]...)
				job.Stdout, job.Stderr, job.Env = os.Stdout, os.Stderr, append(os.Environ(), "LEADER_LEASE="+*lease)
				if job.Start() == nil {
					context.AfterFunc(signalled, func() { _ = job.Process.Signal(syscall.SIGTERM) })
					_ = job.Wait()
				}
			},
			OnStoppedLeading: func() {},
		},
	})
	working.Lock() // Until the job has been killed.
}
