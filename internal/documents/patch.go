package documents

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Operation is a step of a JSON patch.
type Operation struct {
	Op    string `yaml:"op"`
	Path  string `yaml:"path"`
	Value *Node  `yaml:"value,omitempty"`
}

// Pointer writes a Path as in a JSON patch.
func (p Path) Pointer() (text string) {
	for _, step := range p {
		text += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step)
	}
	return text
}

// ParsePointer is its inverse.
func ParsePointer(text string) (path Path) {
	for _, step := range strings.Split(text, "/")[1:] {
		path = append(path, strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	return path
}

// Test is the Operation that fails unless the value is as given, which may be nil.
func Test(path Path, value *Node) Operation {
	if value == nil {
		value = &Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	return Operation{"test", path.Pointer(), value}
}

// Patch turns one value into another. It tests all that it overwrites, so that it fails on a base that has changed there.
func Patch(path Path, before, after *Node) (patch []Operation) {
	switch {
	case Same(before, after):
	case after == nil:
		return []Operation{Test(path, before), {Op: "remove", Path: path.Pointer()}}
	case before == nil:
		return []Operation{Test(path, nil), {"add", path.Pointer(), after}}
	case before.Kind == yaml.MappingNode && after.Kind == yaml.MappingNode:
		for _, key := range keys(before, after) {
			patch = append(patch, Patch(path.To(key), Get(before, key), Get(after, key))...)
		}
	case onlyGrew(before, after):
		added := len(after.Content) - len(before.Content)
		for i, item := range after.Content {
			if at := path.To(strconv.Itoa(i)); i < added {
				patch = append(patch, Operation{"add", at.Pointer(), item})
			} else if old := before.Content[i-added]; !Same(old, item) {
				patch = slices.Concat(patch, []Operation{Test(at.To("name"), Get(old, "name"))}, Patch(at, old, item))
			}
		}
	default:
		return []Operation{Test(path, before), {"replace", path.Pointer(), after}}
	}
	return patch
}

// onlyGrew reports whether a list of maps has the items that it had, by their names, behind any new ones.
func onlyGrew(before, after *Node) bool {
	added := len(after.Content) - len(before.Content)
	return before.Kind == yaml.SequenceNode && after.Kind == yaml.SequenceNode && added >= 0 &&
		slices.EqualFunc(before.Content, after.Content[added:], func(old, item *Node) bool {
			return old.Kind == yaml.MappingNode && Text(old, "name") == Text(item, "name")
		})
}

// MarkDeletions sets each field that has gone to null. Otherwise kubectl apply leaves in the cluster what it has not applied itself.
// It refuses a null label or annotation, and those have a slash in their keys.
// needed is asked only if a field has gone.
func MarkDeletions(before, after *Node, needed func() bool) {
	switch {
	case before == nil || before.Kind != after.Kind:
	case after.Kind == yaml.SequenceNode:
		for _, item := range after.Content {
			MarkDeletions(Get(before, Text(item, "name")), item, needed)
		}
	case after.Kind == yaml.MappingNode:
		for _, key := range keys(before) {
			if value := Get(after, key); value != nil {
				MarkDeletions(Get(before, key), value, needed)
			} else if Get(before, key) != nil && !strings.Contains(key, "/") && needed() {
				Set(after, Path{key}, &Node{Kind: yaml.ScalarNode, Value: "null"})
			}
		}
	}
}
