package inject

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"leaderexec/internal/documents"
)

const componentHeader = `# Made by leaderexec inject. The patches test what they have carried over, so a build
# fails once that has changed in the base. Then make this component again.
`

type (
	component struct {
		APIVersion string   `yaml:"apiVersion"`
		Kind       string   `yaml:"kind"`
		Resources  []string `yaml:"resources,flow"`
		Patches    []patch  `yaml:"patches"`
	}
	patch struct {
		Target *target `yaml:"target,omitempty,flow"`
		Patch  string  `yaml:"patch"`
	}
	target struct {
		Group     string `yaml:"group,omitempty"`
		Kind      string `yaml:"kind"`
		Name      string `yaml:"name"`
		Namespace string `yaml:"namespace,omitempty"`
	}
)

// WriteComponent writes the change as a kustomize component. It overwrites only one that it has made.
func (r Result) WriteComponent(stream *documents.Stream, dir string) error {
	if documents.Get(r.target.Before, "metadata", "annotations", recordAnnotation) != nil {
		return fmt.Errorf("%s is wrapped already; give the base without the component", r.target)
	}
	made := component{APIVersion: "kustomize.config.k8s.io/v1alpha1", Kind: "Component", Resources: []string{"leaderexec.yaml"}}
	var added [][]byte
	for _, o := range stream.Objects() {
		if o.Before == nil {
			added = append(added, mustEncode(o.Root))
		} else if o.Changed() {
			made.Patches = append(made.Patches, r.patches(o)...)
		}
	}
	index := filepath.Join(dir, "kustomization.yaml")
	entries, err := os.ReadDir(dir)
	if old, _ := os.ReadFile(index); len(entries) > 0 && !bytes.HasPrefix(old, []byte(componentHeader[:28])) {
		return fmt.Errorf("%s has files that inject did not make; give --to a directory of its own", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if err := cmp.Or(err, os.WriteFile(index, append([]byte(componentHeader), mustEncode(documents.From(made))...), 0o666),
		os.WriteFile(filepath.Join(dir, made.Resources[0]), bytes.Join(added, []byte("---\n")), 0o666)); err != nil {
		return fmt.Errorf("cannot write the component: %w; give --to a directory that this user can write", err)
	}
	return nil
}

func mustEncode(node *documents.Node) []byte {
	text, err := documents.Encode(node, false)
	if err != nil {
		panic(err) // Every node has been parsed or encoded before.
	}
	return text
}

// patches returns two. The merge patch has the record; it also fails if the object is missing, which the JSON patch would not.
func (r Result) patches(o *documents.Object) []patch {
	merge := documents.Template("metadata: {}", nil)
	for _, path := range []documents.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "annotations", recordAnnotation}} {
		if value := documents.Get(o.Root, path...); value != nil {
			documents.Set(merge, path, value)
		}
	}
	operations := documents.Patch(documents.Path{"spec"}, documents.Get(o.Before, "spec"), documents.Get(o.Root, "spec"))
	if o == r.target && r.assumed != nil {
		operations = slices.Insert(operations, 0, documents.Test(byIndex(o.Before, r.assumed), documents.Get(o.Before, r.assumed...)))
	}
	where := &target{o.Group(), o.Kind(), regexp.QuoteMeta(o.Name()), o.Namespace()}
	return []patch{{Patch: string(mustEncode(merge))}, {where, string(mustEncode(documents.From(operations)))}}
}

// byIndex replaces the names of list items in a path.
func byIndex(node *documents.Node, path documents.Path) (indexed documents.Path) {
	for _, step := range path {
		child := documents.Get(node, step)
		if node.Kind == yaml.SequenceNode {
			step = strconv.Itoa(slices.Index(node.Content, child))
		}
		node, indexed = child, append(indexed, step)
	}
	return indexed
}
