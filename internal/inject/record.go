package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

const (
	// recordAnnotation is on the workload. It is not on the pod template, where a change would start a rollout.
	recordAnnotation = "leaderexec/injected"
	recordVersion    = 1
	// madeAnnotation is on each object that inject has added, and names the workload.
	madeAnnotation = "leaderexec/made-for"
	// keepAnnotation leaves the leader its rights while Helm removes it, so that it can release.
	keepAnnotation = "helm.sh/resource-policy"
)

// A record has what it takes to undo an injection. docs/format.md describes it.
type record struct {
	Version   int    `yaml:"v"`
	Container string `yaml:"container"`
	// Image is the one that Program describes. Copied is set if its ENTRYPOINT is in the command.
	Image            string `yaml:"image,omitempty"`
	registry.Program `yaml:",inline"`
	Copied           bool `yaml:"copied,omitempty"`
	// Chosen are the flags that are not the user's.
	Chosen flags `yaml:"chosen,flow"`
	// Replicas is how many there were before any injection.
	Replicas int  `yaml:"replicas"`
	Standbys bool `yaml:"standbys,omitempty"`
	// Services reach the pods. Label is the key that has been added to their selectors, if any.
	Services    []string `yaml:"services,omitempty,flow"`
	Label       string   `yaml:"label,omitempty"`
	PullSecrets []string `yaml:"pullSecrets,omitempty,flow"`
	// Added has places in the workload, as pointers that may start at "pod" or "container".
	Added    []string      `yaml:"added,flow"`
	Replaced []replacement `yaml:"replaced,omitempty"`
}

type replacement struct {
	At  string    `yaml:"at"`
	Was yaml.Node `yaml:"was,omitempty"`
	// Now is kept for a plain value. If that has been edited since, the edit stands.
	Now yaml.Node `yaml:"now,omitempty"`
}

// place shortens a path for the record.
func (w *workload) place(path documents.Path) string {
	pointer := path.Pointer()
	if rest, found := strings.CutPrefix(pointer, w.containerPath.Pointer()+"/"); found {
		return "container/" + rest
	} else if rest, found := strings.CutPrefix(pointer, w.podPath.Pointer()+"/"); found {
		return "pod/" + rest
	}
	return pointer
}

func (w *workload) pathOf(place string) documents.Path {
	start, _, _ := strings.Cut(place, "/")
	return map[string]documents.Path{"container": w.containerPath, "pod": w.podPath}[start].To(documents.ParsePointer(place)...)
}

// set changes the workload in a way that can be undone. A nil value deletes.
func (in *injection) set(path documents.Path, value *documents.Node) {
	old := documents.Get(in.Root, path...)
	if documents.Same(old, value) {
		return
	}
	entry := replacement{At: in.place(path)}
	if old != nil {
		entry.Was = *documents.Copy(old)
	}
	if value != nil && (value.Kind == yaml.ScalarNode || path[len(path)-1] == "args") {
		entry.Now = *documents.Copy(value)
	}
	if old == nil && entry.Now.IsZero() {
		in.record.Added = append(in.record.Added, entry.At)
	} else {
		in.record.Replaced = append(in.record.Replaced, entry)
	}
	if value == nil {
		documents.Delete(in.Root, path)
	} else {
		documents.Set(in.Root, path, value)
	}
}

// add puts a named item at the front of a list.
func (in *injection) add(list documents.Path, item *documents.Node) error {
	path := list.To(documents.Text(item, "name"))
	if documents.Get(in.Root, path...) != nil {
		return fmt.Errorf("%s already has the name %s, which leaderexec needs; rename that", list[len(list)-1], path[len(list)])
	}
	documents.Prepend(in.Root, list, item)
	in.record.Added = append(in.record.Added, in.place(path))
	return nil
}

// ownName is that of every object that is made for the workload.
func (w *workload) ownName() string {
	if w.kind == deployment {
		return ownItem + "-" + w.Name()
	}
	return ownItem + "-" + w.Name() + "-" + strings.ToLower(w.Kind())
}

// make adds an object before the workload. One that an earlier injection made keeps its place.
func (in *injection) make(version, kind string, body *documents.Node) error {
	root := documents.Template("apiVersion: VERSION\nkind: KIND\nmetadata:\n  name: NAME", documents.Fill{
		"VERSION": documents.From(version), "KIND": documents.From(kind), "NAME": documents.From(in.ownName()),
	})
	if namespace := in.target.Namespace(); namespace != "" {
		documents.Set(root, documents.Path{"metadata", "namespace"}, documents.From(namespace))
	}
	documents.Set(root, documents.Path{"metadata", "annotations", madeAnnotation}, documents.From(in.String()))
	if slices.Contains([]string{"ServiceAccount", "Role", "RoleBinding"}, kind) {
		documents.Set(root, documents.Path{"metadata", "annotations", keepAnnotation}, documents.From("keep"))
	}
	root.Content = append(root.Content, body.Content...)
	for _, o := range in.stream.Objects() {
		if o.Kind() != kind || o.Name() != in.ownName() || !sameNamespace(o.Namespace(), in.target.Namespace()) {
			continue
		} else if !o.Removed {
			return fmt.Errorf("the input already has %s, which leaderexec needs; rename or remove that", o)
		}
		o.Root, o.Removed = root, false
		return nil
	}
	in.stream.Add(root, in.Object)
	return nil
}

func (in *injection) saveRecord() error {
	in.record.Chosen = in.chosen
	text, err := documents.Encode(documents.From(in.record), false)
	path := documents.Path{"metadata", "annotations", recordAnnotation}
	// Other tools reformat manifests and fill in defaults. A record that means the same stays as it is.
	var old, now documents.Node
	if before := documents.Get(in.Before, path...); before != nil && yaml.Unmarshal([]byte(before.Value), &old) == nil &&
		yaml.Unmarshal(text, &now) == nil && documents.Same(old.Content[0], now.Content[0]) {
		text = []byte(before.Value)
	}
	documents.Set(in.Root, path, documents.From(string(text)))
	return err
}

func (in *injection) containerName() string { return cmp.Or(in.Container, in.earlier.Container) }

// undo leaves the replicas as they are.
func (in *injection) undo() (err error) {
	o := in.target
	text := annotation(o, recordAnnotation)
	if text == "" {
		return nil
	}
	if err := yaml.Unmarshal([]byte(text), &in.earlier); err != nil || in.earlier.Version != recordVersion {
		return fmt.Errorf("its annotation %s has been edited, or is from a later release; use that release, or start from the plain manifests", recordAnnotation)
	}
	if in.workload, err = readWorkload(o, in.earlier.Container); err != nil {
		return fmt.Errorf("container %s was wrapped, and cannot be found; start from the plain manifests", in.earlier.Container)
	}
	if in.containerName() != in.earlier.Container {
		return fmt.Errorf("container %s is wrapped already, and a pod can have only one; undo that first with --remove", in.earlier.Container)
	}
	if err := in.undoCommand(); err != nil {
		return err
	}
	for _, entry := range slices.Backward(in.earlier.Replaced) {
		switch path := in.pathOf(entry.At); {
		case len(path) == 0, !entry.Now.IsZero() && !documents.Same(&entry.Now, documents.Get(o.Root, path...)):
		case entry.Was.IsZero():
			documents.Delete(o.Root, path)
		default:
			documents.Set(o.Root, path, &entry.Was)
		}
	}
	in.Image = cmp.Or(in.Image, documents.Text(o.Root, in.podPath.To("initContainers", ownItem, "image")...))
	for _, place := range append(in.earlier.Added, documents.Path{"metadata", "annotations", recordAnnotation}.Pointer()) {
		if path := in.pathOf(place); len(path) > 0 {
			documents.Delete(o.Root, path)
		}
	}
	for _, made := range in.stream.Objects() {
		made.Removed = annotation(made, madeAnnotation) == o.String() && sameNamespace(made.Namespace(), o.Namespace())
	}
	return in.undoRouting()
}

// remove finishes what undo has begun.
func (in *injection) remove(ctx context.Context) error {
	if in.earlier.Version == 0 {
		return nil
	}
	now, err := in.replicasAfterApply(ctx)
	if err != nil {
		return err
	} else if was := max(in.earlier.Replicas, 1); now > was {
		return fmt.Errorf("without leaderexec all %d replicas would run, and it had %d before it was wrapped; first apply what inject --replicas %d prints", now, was, was)
	}
	if isFromCluster(in.target) && !strings.Contains(annotation(in.target, appliedAnnotation), recordAnnotation) {
		return errors.New("a client-side kubectl apply has not wrapped it, so this would only half undo that; deploy your plain manifests in your usual way, without any post-renderer or component")
	}
	in.report("%s: container %s runs without leaderexec", in, in.container.Name)
	for _, o := range in.stream.Objects() {
		if o.Removed {
			in.report("%s is left out", o)
		}
	}
	if in.kind == deployment && documents.Text(in.Root, "spec", "strategy", "type") != "Recreate" {
		in.warn("its rolling update starts the unwrapped pod while the leader still works; to avoid that, scale it to 0 first")
	}
	in.warn("kubectl apply deletes nothing; once the old pods are gone, delete the Lease and the objects named %s", in.ownName())
	return nil
}
