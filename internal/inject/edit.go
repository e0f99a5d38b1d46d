package inject

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"leaderexec/internal/documents"
)

// madeForAnnotation is on each object that inject has created, and names the workload.
const madeForAnnotation = "leaderexec/made-for"

// Paths that several steps use.
var (
	replicasPath = documents.Path{"spec", "replicas"}
	selectorPath = documents.Path{"spec", "selector"}
	strategyPath = documents.Path{"spec", "strategy"}
)

// get returns the workload's current value at a path, or nil.
func (in *injection) get(path documents.Path) *documents.Node {
	return documents.Get(in.target.Root, path...)
}

// text returns the workload's current scalar at a path, or "".
func (in *injection) text(path documents.Path) string {
	return documents.Text(in.target.Root, path...)
}

// set changes a value in the workload, and records how to undo that.
func (in *injection) set(path documents.Path, value *documents.Node) {
	old := in.get(path)
	if documents.Same(old, value) {
		return
	}
	change := replacement{At: in.locationOf(path)}
	if old != nil {
		change.Was = *documents.Copy(old)
	}
	// Later edits by the user can be detected only in simple values. In a structure, the server
	// fills in defaults.
	isSimple := value.Kind == yaml.ScalarNode || path[len(path)-1] == "args"
	if isSimple {
		change.Now = *documents.Copy(value)
	}

	if old == nil && !isSimple {
		in.record.Added = append(in.record.Added, change.At)
	} else {
		in.record.Replaced = append(in.record.Replaced, change)
	}
	documents.Set(in.target.Root, path, value)
}

// unset deletes a value from the workload, and records how to undo that.
func (in *injection) unset(path documents.Path) {
	old := in.get(path)
	if old == nil {
		return
	}
	in.record.Replaced = append(in.record.Replaced, replacement{At: in.locationOf(path), Was: *documents.Copy(old)})
	documents.Delete(in.target.Root, path)
}

// addToPodAnnotation appends an item to a pod's annotation that is a list with commas, unless it is there.
func (in *injection) addToPodAnnotation(key, item string) {
	path := in.kind.templatePath().To(annotationPath(key)...)
	list := in.text(path)
	if !slices.Contains(strings.Split(list, ","), item) {
		in.set(path, documents.From(strings.TrimPrefix(list+","+item, ",")))
	}
}

// addItem puts a named item at the front of a list in the workload, and records how to undo that.
func (in *injection) addItem(list documents.Path, item *documents.Node) error {
	name := documents.Text(item, "name")
	path := list.To(name)
	if in.get(path) != nil {
		return fmt.Errorf("%s already has the name %s, which leaderexec needs; rename that", list[len(list)-1], name)
	}
	documents.Prepend(in.target.Root, list, item)
	in.record.Added = append(in.record.Added, in.locationOf(path))
	return nil
}

// addVolume adds a volume to the pod, and its mount to the wrapped container.
func (in *injection) addVolume(volume, volumeMount *documents.Node) error {
	if err := in.addItem(in.podPath.To("volumes"), volume); err != nil {
		return err
	}
	return in.addItem(in.containerPath.To("volumeMounts"), volumeMount)
}

// ownObjectName is the name of every object that inject creates for the workload.
func (in *injection) ownObjectName() string {
	name := "leaderexec-" + in.target.Name()
	if in.kind != deployment {
		name += "-" + in.kind.singular()
	}
	return name
}

// addObject inserts a new object before the workload. body has its fields after the metadata. If an
// earlier injection created the same object, the new one takes its position.
func (in *injection) addObject(apiVersion, kind string, body *documents.Node) error {
	root := in.newObject(apiVersion, kind)
	root.Content = append(root.Content, body.Content...)

	index := slices.IndexFunc(in.stream.Objects(), func(o *documents.Object) bool {
		return o.Kind() == kind && o.Name() == in.ownObjectName() && in.sharesNamespace(o)
	})
	if index < 0 {
		in.stream.Add(root, in.target)
		return nil
	}
	existing := in.stream.Objects()[index]
	if !existing.Removed {
		return fmt.Errorf("the input already has %s, which leaderexec needs; rename or remove that", existing)
	}
	existing.Root = root
	existing.Removed = false
	return nil
}

const objectTemplate = `
apiVersion: VERSION
kind: KIND
metadata:
  name: NAME
`

// newObject returns an object that has only its type and metadata.
func (in *injection) newObject(apiVersion, kind string) *documents.Node {
	root := documents.Template(objectTemplate, documents.Placeholders{
		"VERSION": documents.From(apiVersion),
		"KIND":    documents.From(kind),
		"NAME":    documents.From(in.ownObjectName()),
	})
	if namespace := in.target.Namespace(); namespace != "" {
		documents.Set(root, documents.Path{"metadata", "namespace"}, documents.From(namespace))
	}
	documents.Set(root, annotationPath(madeForAnnotation), documents.From(in.target.String()))
	in.orderBeforeWorkload(root)
	return root
}
