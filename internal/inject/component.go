package inject

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"leaderexec/internal/documents"
)

const (
	// componentSignature starts the kustomization.yaml of every component that inject has written.
	componentSignature = "# Made by leaderexec inject."
	componentHeader    = componentSignature + ` The patches test what they have carried over, so a build
# fails once that has changed in the base. Then make this component again.
`
	kustomizationFile = "kustomization.yaml"
	// resourcesFile has the objects that inject has created.
	resourcesFile = "leaderexec.yaml"
)

// A component is the content of a kustomization.yaml.
type component struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Resources  []string `yaml:"resources,flow"`
	Patches    []patch  `yaml:"patches"`
}

type patch struct {
	Target *patchTarget `yaml:"target,omitempty,flow"`
	Patch  string       `yaml:"patch"`
}

type patchTarget struct {
	Group string `yaml:"group,omitempty"`
	Kind  string `yaml:"kind"`
	// Name is a regular expression.
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

// WriteComponent writes the changes to the Stream into dir, as a kustomize component. The directory
// must be absent, be empty or hold a component that inject has written.
func (r Result) WriteComponent(stream *documents.Stream, dir string) error {
	for _, target := range r.targets {
		if documents.Get(target.Before, annotationPath(recordAnnotation)...) != nil {
			return fmt.Errorf("%s is wrapped already; give the base without the component", target)
		}
	}
	kustomization, resources := r.encodeComponent(stream)
	if hasForeignFiles(dir) {
		return fmt.Errorf("%s has files that inject did not make; give --to a directory of its own", dir)
	}
	if err := writeComponentFiles(dir, kustomization, resources); err != nil {
		return fmt.Errorf("cannot write the component: %w; give --to a directory that this user can write", err)
	}
	return nil
}

// encodeComponent returns the content of the component's two files.
func (r Result) encodeComponent(stream *documents.Stream) (kustomization, resources []byte) {
	c := component{
		APIVersion: "kustomize.config.k8s.io/v1alpha1",
		Kind:       "Component",
		Resources:  []string{resourcesFile},
	}
	var created [][]byte
	for _, o := range stream.Objects() {
		if o.Before == nil {
			created = append(created, mustEncode(o.Root))
		} else if o.Changed() {
			c.Patches = append(c.Patches, mergePatch(o), r.jsonPatch(o))
		}
	}
	kustomization = append([]byte(componentHeader), mustEncode(documents.From(c))...)
	return kustomization, bytes.Join(created, []byte("---\n"))
}

// mergePatch returns a strategic merge patch that adds the record, if the object has one. It also
// makes the build fail if the object is missing, which the JSON patch would not.
func mergePatch(o *documents.Object) patch {
	merge := documents.Template("metadata: {}", nil)
	for _, path := range []documents.Path{
		{"apiVersion"},
		{"kind"},
		{"metadata", "name"},
		{"metadata", "namespace"},
		annotationPath(recordAnnotation),
	} {
		if value := documents.Get(o.Root, path...); value != nil {
			documents.Set(merge, path, value)
		}
	}
	return patch{Patch: string(mustEncode(merge))}
}

// jsonPatch returns the patch that makes the changes to an object's spec.
func (r Result) jsonPatch(o *documents.Object) patch {
	var operations []documents.Operation
	if imagePath := r.copiedImagePaths[o]; imagePath != nil {
		// The copied ENTRYPOINT is valid only for this image, so fail if the base gets another.
		image := documents.Get(o.Before, imagePath...)
		operations = append(operations, documents.Test(imagePath.WithIndexes(o.Before), image))
	}
	before := documents.Get(o.Before, "spec")
	after := documents.Get(o.Root, "spec")
	operations = append(operations, documents.Patch(documents.Path{"spec"}, before, after)...)

	return patch{
		Target: &patchTarget{
			Group:     o.Group(),
			Kind:      o.Kind(),
			Name:      regexp.QuoteMeta(o.Name()),
			Namespace: o.Namespace(),
		},
		Patch: string(mustEncode(documents.From(operations))),
	}
}

func mustEncode(node *documents.Node) []byte {
	text, err := documents.Encode(node, documents.IndentedLists)
	if err != nil {
		panic(err) // Every node has already been parsed or encoded once.
	}
	return text
}

// hasForeignFiles reports whether dir has files, and is not a component that inject has written.
func hasForeignFiles(dir string) bool {
	entries, _ := os.ReadDir(dir) // writeComponentFiles reports a directory that cannot be read.
	if len(entries) == 0 {
		return false
	}
	kustomization, _ := os.ReadFile(filepath.Join(dir, kustomizationFile))
	return !bytes.HasPrefix(kustomization, []byte(componentSignature))
}

func writeComponentFiles(dir string, kustomization, resources []byte) error {
	_, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(dir, 0o777)
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, kustomizationFile), kustomization, 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, resourcesFile), resources, 0o666)
}
