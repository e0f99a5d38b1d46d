package inject

import (
	"slices"

	"leaderexec/internal/documents"
)

// A podField is a field of the pod that the downward API puts in an environment variable.
// leaderexec does not pass these variables on to the job.
type podField struct{ variable, path string }

var (
	podIP   = podField{variable: "LEADEREXEC_POD_IP", path: "status.podIP"}
	podName = podField{variable: "LEADEREXEC_POD_NAME", path: "metadata.name"}

	// A Deployment's pods have the first of these labels, and those of other workloads the second.
	podTemplateHash = podField{
		variable: "LEADEREXEC_POD_REVISION",
		path:     "metadata.labels['pod-template-hash']",
	}
	controllerRevisionHash = podField{
		variable: "LEADEREXEC_POD_REVISION",
		path:     "metadata.labels['controller-revision-hash']",
	}
)

// reference returns the text that the kubelet replaces with the field's value.
func (f podField) reference() string { return "$(" + f.variable + ")" }

// expose arranges for the container to get the field's variable.
func (in *injection) expose(field podField) {
	if !slices.Contains(in.podFields, field) {
		in.podFields = append(in.podFields, field)
	}
}

// chooseFromPod exposes a field, and chooses it as the value of a flag.
func (in *injection) chooseFromPod(name string, field podField) {
	in.expose(field)
	in.choose(name, field.reference())
}

const podFieldTemplate = `
name: NAME
valueFrom: {fieldRef: {fieldPath: PATH}}
`

// addPodFieldVariables gives the container a variable for each field that has been exposed.
func (in *injection) addPodFieldVariables() error {
	for _, field := range in.podFields {
		variable := documents.Template(podFieldTemplate, documents.Placeholders{
			"NAME": documents.From(field.variable),
			"PATH": documents.From(field.path),
		})
		if err := in.addItem(in.containerPath.To("env"), variable); err != nil {
			return err
		}
	}
	return nil
}
