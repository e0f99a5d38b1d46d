package documents

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An Operation is one step of a JSON patch (RFC 6902).
type Operation struct {
	Op    string `yaml:"op"`
	Path  string `yaml:"path"`
	Value *Node  `yaml:"value,omitempty"`
}

// Test returns an Operation that fails unless the path has the given value. A nil value requires
// the path to be absent or null.
func Test(path Path, value *Node) Operation {
	if value == nil {
		value = newNull()
	}
	return Operation{Op: "test", Path: path.Pointer(), Value: value}
}

// Patch returns the JSON patch that changes the value at path from before to after. The patch tests
// every value that it overwrites, so it fails if it is applied to a base that has changed there.
func Patch(path Path, before, after *Node) []Operation {
	switch {
	case Same(before, after):
		return nil
	case after == nil:
		return []Operation{Test(path, before), {Op: "remove", Path: path.Pointer()}}
	case before == nil:
		return []Operation{Test(path, nil), {Op: "add", Path: path.Pointer(), Value: after}}
	case before.Kind == yaml.MappingNode && after.Kind == yaml.MappingNode:
		return patchMap(path, before, after)
	case keepsItemsAtEnd(before, after):
		return patchList(path, before, after)
	default:
		return []Operation{Test(path, before), {Op: "replace", Path: path.Pointer(), Value: after}}
	}
}

func patchMap(path Path, before, after *Node) []Operation {
	var patch []Operation
	for _, key := range keysOf(before, after) {
		patch = append(patch, Patch(path.To(key), Get(before, key), Get(after, key))...)
	}
	return patch
}

// keepsItemsAtEnd reports whether before is a list of maps, and after is a list that ends in items
// with the same names. Such a list can be patched item by item.
func keepsItemsAtEnd(before, after *Node) bool {
	if before.Kind != yaml.SequenceNode || after.Kind != yaml.SequenceNode {
		return false
	}
	added := len(after.Content) - len(before.Content)
	if added < 0 {
		return false
	}
	return slices.EqualFunc(before.Content, after.Content[added:], func(old, item *Node) bool {
		return old.Kind == yaml.MappingNode && Text(old, "name") == Text(item, "name")
	})
}

// patchList adds the new items at the front of a list, and patches the others in place.
func patchList(path Path, before, after *Node) []Operation {
	added := len(after.Content) - len(before.Content)
	var patch []Operation
	for i, item := range after.Content {
		itemPath := path.To(strconv.Itoa(i))
		if i < added {
			patch = append(patch, Operation{Op: "add", Path: itemPath.Pointer(), Value: item})
			continue
		}
		old := before.Content[i-added]
		if Same(old, item) {
			continue
		}
		// The patch addresses the item by its index, so make sure that it is still the same item.
		patch = append(patch, Test(itemPath.To("name"), Get(old, "name")))
		patch = append(patch, Patch(itemPath, old, item)...)
	}
	return patch
}

// A Deletion is a field that an edit has removed from a map.
type Deletion struct {
	parent *Node
	key    string
}

// MarkNull puts the field back with the value null. Without that, kubectl apply removes a field from
// the cluster only if it has applied that field itself.
func (d Deletion) MarkNull() { setChild(d.parent, d.key, newNull()) }

// Deletions lists the fields of before that after lacks. It omits keys with a slash: those are
// labels and annotations, for which kubectl refuses null.
func Deletions(before, after *Node) []Deletion {
	if before == nil || before.Kind != after.Kind || Same(before, after) {
		return nil
	}
	var found []Deletion
	if after.Kind == yaml.SequenceNode {
		for _, item := range after.Content {
			found = append(found, Deletions(Get(before, Text(item, "name")), item)...)
		}
		return found
	}
	for _, key := range keysOf(before) { // A scalar has no keys.
		old := Get(before, key)
		if value := Get(after, key); value != nil {
			found = append(found, Deletions(old, value)...)
		} else if old != nil && !strings.Contains(key, "/") {
			found = append(found, Deletion{parent: after, key: key})
		}
	}
	return found
}
