package inject

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

const (
	// ownItemName is the name of the init container, the volume and the port that inject adds.
	ownItemName = "leaderexec"
	installDir  = "/opt/leaderexec"
	binaryPath  = installDir + "/leaderexec"
	// ownFootprint is enough for leaderexec's memory, and also for its binary on disk.
	ownFootprint = "32Mi"

	// safeToEvictAnnotation lists the local volumes that the cluster autoscaler may discard.
	safeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// installerTemplate is the init container. It has an explicit command, so that a wrong --image fails
// instead of running some other program.
const installerTemplate = `
name: leaderexec
image: IMAGE
command: [/leaderexec, install, /opt/leaderexec]
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: leaderexec, mountPath: /opt/leaderexec}
`

const (
	binaryVolumeTemplate = "{name: leaderexec, emptyDir: {}}"
	binaryMountTemplate  = "{name: leaderexec, mountPath: /opt/leaderexec, readOnly: true}"
)

// checkOwnImage checks the name of the image from which the pod copies leaderexec.
func (in *injection) checkOwnImage(context.Context) error {
	if in.ownImage == "" {
		return errors.New("the pod needs leaderexec's own image to copy it from; give that with --image")
	}
	if err := registry.CheckName(in.ownImage); err != nil {
		return fmt.Errorf("--image: %w; write it like registry.example/leaderexec:v1", err)
	}
	if in.ownImage == in.container.Image {
		return errors.New("--image names the program's image; give leaderexec's own, which scripts/image builds")
	}
	return nil
}

// installBinary adds an init container that copies leaderexec into a volume, and gives the wrapped
// container that volume and leaderexec's variables.
func (in *injection) installBinary(context.Context) error {
	if slices.ContainsFunc(in.container.VolumeMounts, isInInstallDir) {
		return fmt.Errorf("it mounts something at %s, which leaderexec needs; move that", installDir)
	}
	installer := documents.Template(installerTemplate, documents.Placeholders{"IMAGE": documents.From(in.ownImage)})
	if user := in.pod.SecurityContext.RunAsUser; user != nil && *user == 0 {
		documents.Delete(installer, documents.Path{"securityContext", "runAsNonRoot"})
	}
	// Some policies require a profile, and others, such as OpenShift's anyuid, forbid one.
	seccomp := documents.Path{"securityContext", "seccompProfile"}
	if profile := in.get(in.containerPath.To(seccomp...)); profile != nil {
		documents.Set(installer, seccomp, documents.Copy(profile))
	}
	if err := in.adjustResources(installer); err != nil {
		return err
	}
	if err := in.addItem(in.podPath.To("initContainers"), installer); err != nil {
		return err
	}
	volume := documents.Template(binaryVolumeTemplate, nil)
	if err := in.addVolume(volume, documents.Template(binaryMountTemplate, nil)); err != nil {
		return err
	}
	if err := in.addPodFieldVariables(); err != nil {
		return err
	}
	// An emptyDir otherwise prevents the cluster autoscaler from removing the node.
	in.addToPodAnnotation(safeToEvictAnnotation, ownItemName)
	return nil
}

func isInInstallDir(m mount) bool {
	return m.MountPath == installDir || strings.HasPrefix(m.MountPath, installDir+"/")
}

// adjustResources makes room for leaderexec in the wrapped container, and gives the installer the
// same requests and limits. That adds nothing to the pod's total, because the two never run
// together. It also preserves the pod's QoS class, and satisfies any quota that requires them.
func (in *injection) adjustResources(installer *documents.Node) error {
	for _, section := range []string{"requests", "limits"} {
		for _, name := range []string{"cpu", "memory", "ephemeral-storage"} {
			if err := in.adjustResource(installer, section, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *injection) adjustResource(installer *documents.Node, section, name string) error {
	path := in.containerPath.To("resources", section, name)
	text := in.text(path)
	if text == "" {
		return nil
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil {
		return fmt.Errorf("its %s has %s %q, which is not a quantity; write it like 256Mi", section, name, text)
	}
	if name != "cpu" && !amount.IsZero() {
		amount.Add(resource.MustParse(ownFootprint))
		in.set(path, documents.From(amount.String()))
		in.report("its %s %s goes from %s to %s", name, strings.TrimSuffix(section, "s"), text, amount.String())
	}
	documents.Set(installer, documents.Path{"resources", section, name}, documents.From(amount.String()))
	documents.Inline(documents.Get(installer, "resources", section))
	return nil
}
