package inject

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"leaderexec/internal/documents"
)

const (
	// ownItem names the init container, the volume and the port.
	ownItem    = "leaderexec"
	ownDir     = "/opt/leaderexec"
	binaryPath = ownDir + "/leaderexec"
	// ownSize covers both leaderexec's memory and its copy on disk.
	ownSize = "32Mi"

	evictionAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// A podField is a fact about the pod, which the kubelet puts in a variable. The job does not inherit these.
type podField struct{ variable, path string }

var (
	podAddress    = podField{"LEADEREXEC_POD_IP", "status.podIP"}
	podName       = podField{"LEADEREXEC_POD_NAME", "metadata.name"}
	templateHash  = podField{"LEADEREXEC_POD_REVISION", "metadata.labels['pod-template-hash']"}
	controllerSum = podField{"LEADEREXEC_POD_REVISION", "metadata.labels['controller-revision-hash']"}
)

// variable returns the reference to it, for a flag.
func (in *injection) variable(field podField) string {
	if !slices.Contains(in.fields, field) {
		in.fields = append(in.fields, field)
	}
	return "$(" + field.variable + ")"
}

// It names its program, so that a wrong --image fails and runs nothing else.
const initContainer = `
name: leaderexec
image: IMAGE
command: [/leaderexec, install, /opt/leaderexec]
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
volumeMounts:
  - {name: leaderexec, mountPath: /opt/leaderexec}
`

// install has an init container copy the binary into a volume.
func (in *injection) install(context.Context) error {
	if slices.ContainsFunc(in.container.VolumeMounts, func(m mount) bool { return strings.HasPrefix(m.MountPath+"/", ownDir+"/") }) {
		return fmt.Errorf("it mounts something at %s, which leaderexec needs; move that", ownDir)
	}
	installer := documents.Template(initContainer, documents.Fill{"IMAGE": documents.From(in.Image)})
	if user := in.pod.SecurityContext.RunAsUser; user != nil && *user == 0 {
		documents.Delete(installer, documents.Path{"securityContext", "runAsNonRoot"})
	}
	if err := in.addResources(installer); err != nil {
		return err
	}
	failures := []error{
		in.add(in.podPath.To("initContainers"), installer),
		in.add(in.podPath.To("volumes"), documents.Template("{name: leaderexec, emptyDir: {}}", nil)),
		in.add(in.containerPath.To("volumeMounts"), documents.Template("{name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}", nil)),
	}
	for _, field := range in.fields {
		failures = append(failures, in.add(in.containerPath.To("env"), documents.Template("name: NAME\nvalueFrom: {fieldRef: {fieldPath: PATH}}",
			documents.Fill{"NAME": documents.From(field.variable), "PATH": documents.From(field.path)})))
	}
	// An emptyDir would keep the cluster autoscaler from removing the node.
	path := in.template.To("metadata", "annotations", evictionAnnotation)
	in.set(path, documents.From(strings.TrimPrefix(documents.Text(in.Root, path...)+","+ownItem, ",")))
	return cmp.Or(failures...)
}

// addResources gives the init container the same as the wrapped one. That costs the pod nothing, and keeps its
// class of service and its fit to quotas.
func (in *injection) addResources(installer *documents.Node) error {
	for _, bound := range []string{"requests", "limits"} {
		for _, name := range []string{"cpu", "memory", "ephemeral-storage"} {
			path := in.containerPath.To("resources", bound, name)
			text := documents.Text(in.Root, path...)
			if text == "" {
				continue
			}
			amount, err := resource.ParseQuantity(text)
			if err != nil {
				return fmt.Errorf("its %s has %s %q, which is no quantity; write it like 256Mi", bound, name, text)
			}
			if name != "cpu" && !amount.IsZero() {
				amount.Add(resource.MustParse(ownSize))
				in.set(path, documents.From(amount.String()))
				in.report("its %s %s goes from %s to %s", name, strings.TrimSuffix(bound, "s"), text, amount.String())
			}
			documents.Set(installer, documents.Path{"resources", bound, name}, documents.From(amount.String()))
			documents.Inline(documents.Get(installer, "resources", bound))
		}
	}
	return nil
}
