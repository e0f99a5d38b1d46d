package documents

import (
	"bytes"
	"errors"
	"fmt"
)

// A value takes far more memory than its text, and with aliases a short text can stand for a huge or
// infinite value. These limits apply to the whole input of a Stream.
const (
	// MaxSize is in bytes.
	MaxSize = 32 << 20
	// maxNodes counts keys and values.
	maxNodes = 1_000_000
	// maxEditedNodes is for one object, and for a List that is written anew. Those take several times the memory.
	maxEditedNodes  = 250_000
	maxDocuments    = 50_000
	maxAliasedNodes = 200_000
	maxAliasedBytes = 8 << 20
	maxDepth        = 1_000
)

var (
	errTooManyAliases = errors.New("the aliases of the input expand to too much data; write it out without them")
	errTooManyNodes   = fmt.Errorf("the input has more than %d keys and values; "+
		"give only the workload and what belongs to it", maxNodes)
	errTooLargeToEdit = fmt.Errorf("it has more than %d keys and values; "+
		"give only the workload and what belongs to it", maxEditedNodes)
	errTooManyDocuments = fmt.Errorf("the input has more than %d documents; "+
		"give only the workload and what belongs to it", maxDocuments)
	errTooDeep = fmt.Errorf("it is nested more than %d levels deep; leave it out of the input", maxDepth)
)

// usage is how much of the limits has been used.
type usage struct{ nodes, aliasedNodes, aliasedBytes int }

// add counts one node, and fails if that passes a limit.
func (u *usage) add(node *Node, inAlias bool, depth int) error {
	u.nodes++
	if inAlias {
		u.aliasedNodes++
		u.aliasedBytes += len(node.Value) + len(node.Tag)
	}
	switch {
	case u.aliasedNodes > maxAliasedNodes || u.aliasedBytes > maxAliasedBytes || inAlias && depth > maxDepth:
		return errTooManyAliases
	case depth > maxDepth:
		return errTooDeep
	case u.nodes > maxNodes:
		return errTooManyNodes
	default:
		return nil
	}
}

// checkDensity refuses a document before the parser has used up the memory for it. Each of these marks can
// start a value or two. It also counts those within strings, but no object that a server accepts has so many.
func checkDensity(text []byte) error {
	marks := 0
	for _, mark := range []string{",", ":", "- ", "-\n", "-\r", "?", "[", "{"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxNodes {
		return errTooManyNodes
	}
	return nil
}

func countNodes(node *Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}
