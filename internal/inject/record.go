package inject

import (
	"context"
	"strings"

	"go.yaml.in/yaml/v3"

	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

const (
	// recordAnnotation holds the record. It is on the workload itself, because on the pod template
	// each change of it would start a rollout.
	recordAnnotation = "leaderexec/injected"
	// Release 0.3.0 writes the first version, and refuses the second, which it could not undo.
	firstRecordVersion = 1
	recordVersion      = 2
)

// A record has everything that is needed to undo an injection. docs/reference/format.md describes its keys.
type record struct {
	Version   int    `yaml:"v"`
	Container string `yaml:"container"`

	// Image is the image whose settings are in Program.
	Image            string `yaml:"image,omitempty"`
	registry.Program `yaml:",inline"`
	// EntrypointCopied is set if the image's ENTRYPOINT has been copied into the command.
	EntrypointCopied bool `yaml:"copied,omitempty"`

	// ChosenFlags are the flags that inject has chosen. Any other flag is the user's.
	ChosenFlags flags `yaml:"chosen,flow"`

	// OriginalReplicas is the number of replicas before the first injection.
	OriginalReplicas int `yaml:"replicas"`
	// HasStandbys is set if this injection or an earlier one had --replicas.
	HasStandbys bool `yaml:"standbys,omitempty"`

	// Services names the Services that balance over the pods.
	Services []string `yaml:"services,omitempty,flow"`
	// SelectorKey is the label key that has been added to their selectors, if any.
	SelectorKey string `yaml:"label,omitempty"`
	// Published names the Services that have been given publishNotReadyAddresses.
	Published []string `yaml:"published,omitempty,flow"`
	// PullSecrets names the image pull secrets that have been copied from the default account.
	PullSecrets []string `yaml:"pullSecrets,omitempty,flow"`

	// Added and Replaced list the changes to the workload.
	Added    []location    `yaml:"added,flow"`
	Replaced []replacement `yaml:"replaced,omitempty"`
}

// exists distinguishes a real record from the zero value.
func (r *record) exists() bool { return r.Version != 0 }

// A replacement is a change to one value. Was is zero if the value was absent.
type replacement struct {
	At  location  `yaml:"at"`
	Was yaml.Node `yaml:"was,omitempty"`
	// Now is the new value, if that is a scalar or the args. If the manifest no longer has this value,
	// then someone has edited it, and undoing leaves it alone.
	Now yaml.Node `yaml:"now,omitempty"`
}

// A location is a JSON pointer into the workload. For brevity, a location within the wrapped
// container starts with "container", and any other within the pod's spec starts with "pod".
type location string

func (w *workload) locationOf(path documents.Path) location {
	pointer := path.Pointer()
	if rest, found := strings.CutPrefix(pointer, w.containerPath.Pointer()+"/"); found {
		return location("container/" + rest)
	}
	if rest, found := strings.CutPrefix(pointer, w.podPath.Pointer()+"/"); found {
		return location("pod/" + rest)
	}
	return location(pointer)
}

// pathOf is the inverse of locationOf. The path of a corrupt location may be empty.
func (w *workload) pathOf(at location) documents.Path {
	base, _, _ := strings.Cut(string(at), "/")
	rest := documents.ParsePointer(string(at))
	switch base {
	case "container":
		return w.containerPath.To(rest...)
	case "pod":
		return w.podPath.To(rest...)
	default:
		return rest
	}
}

// startRecord begins this injection's record, with what it inherits from the earlier one.
func (in *injection) startRecord(context.Context) error {
	in.record = record{
		Version:          recordVersion,
		Container:        in.container.Name,
		OriginalReplicas: in.replicas,
		HasStandbys:      in.earlier.HasStandbys || in.request.Replicas > 0,
	}
	if in.earlier.exists() {
		in.record.OriginalReplicas = in.earlier.OriginalReplicas
	}
	if in.keepsOldImage() {
		in.record.Version = firstRecordVersion
	}
	return nil
}

// saveRecord stores the record in the workload's annotation.
func (in *injection) saveRecord() error {
	in.record.ChosenFlags = in.chosenFlags
	encoded, err := documents.Encode(documents.From(in.record), documents.IndentedLists)
	if err != nil {
		return err
	}
	text := string(encoded)

	// Other tools reformat manifests, and so the values that the record quotes. If the old record
	// means the same, keep its text, so that the workload counts as unchanged.
	path := annotationPath(recordAnnotation)
	if old := documents.Get(in.target.Before, path...); old != nil && sameYAML(old.Value, text) {
		text = old.Value
	}
	documents.Set(in.target.Root, path, documents.From(text))
	return nil
}

// sameYAML reports whether two texts are valid YAML, and mean the same.
func sameYAML(a, b string) bool {
	first := parseYAML(a)
	second := parseYAML(b)
	return first != nil && second != nil && documents.Same(first, second)
}

// parseYAML returns the value in a text, or nil if the text is invalid or empty.
func parseYAML(text string) *documents.Node {
	var document documents.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil
	}
	if len(document.Content) == 0 {
		return nil
	}
	return document.Content[0]
}
