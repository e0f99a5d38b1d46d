package inject

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// These types mirror those of k8s.io/api/core/v1, with only the fields that inject reads. Linking
// the real types would add megabytes to every run of leaderexec.

// named is any object of which only the name matters.
type named struct{ Name string }

type podTemplate struct {
	Metadata struct {
		Name        string
		Labels      map[string]string
		Annotations map[string]string
		// DeletionTimestamp is set only for a live pod that is terminating.
		DeletionTimestamp string
	}
	Spec podSpec
}

type podSpec struct {
	Containers                    []container
	InitContainers                []container
	Volumes                       []volume
	ServiceAccountName            string
	ServiceAccount                string // A deprecated alias of ServiceAccountName.
	AutomountServiceAccountToken  *bool
	ImagePullSecrets              []named
	TerminationGracePeriodSeconds *int
	HostNetwork                   bool
	HostPID                       bool
	ShareProcessNamespace         bool
	SecurityContext               struct{ RunAsUser *int64 }
	NodeSelector                  map[string]string
	OS                            named
}

// allContainers returns the ordinary containers, followed by the init containers.
func (p podSpec) allContainers() []container {
	return slices.Concat(p.Containers, p.InitContainers)
}

type volume struct {
	Name                  string
	PersistentVolumeClaim struct{ ClaimName string }
}

type container struct {
	Name           string
	Image          string
	RestartPolicy  string
	Command        []string
	Args           []string
	Env            []named
	Ports          []port
	VolumeMounts   []mount
	LivenessProbe  *probe
	ReadinessProbe *probe
	StartupProbe   *probe
	Lifecycle      struct {
		PostStart  *handler
		PreStop    *handler
		StopSignal string
	}
}

type port struct {
	Name          string
	ContainerPort int
	HostPort      int
}

type mount struct{ MountPath string }

// A handler is the action of a probe or of a lifecycle hook.
type handler struct {
	Exec      *execAction
	HTTPGet   *endpoint
	TCPSocket *endpoint
	GRPC      *grpcAction
	Sleep     *struct{ Seconds int }
}

type execAction struct{ Command []string }

type grpcAction struct {
	Port    int32
	Service string
}

type header struct{ Name, Value string }

type endpoint struct {
	Scheme      string
	Host        string
	Path        string
	Port        intstr.IntOrString
	HTTPHeaders []header
}

type probe struct {
	handler
	InitialDelaySeconds int
	PeriodSeconds       int
	TimeoutSeconds      int
	FailureThreshold    int
	SuccessThreshold    int
}

// These methods apply the defaults of Kubernetes.

func (p *probe) period() int           { return cmp.Or(p.PeriodSeconds, 10) }
func (p *probe) failureThreshold() int { return cmp.Or(p.FailureThreshold, 3) }

func (p podSpec) gracePeriod() int {
	if p.TerminationGracePeriodSeconds == nil {
		return 30
	}
	return *p.TerminationGracePeriodSeconds
}

// wrongTypeError explains a failure to decode a manifest into these types.
func wrongTypeError(err error) error {
	// The decoder converts YAML to JSON, and describes that in a prefix which would only confuse.
	// This shortens the message; nothing else depends on its text.
	_, problem, _ := strings.Cut(err.Error(), "json: ")
	if problem == "" {
		problem = err.Error()
	}
	return fmt.Errorf(`a field has the wrong type (%s); check it with "kubectl apply --dry-run=server"`, problem)
}
