package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// splitJSON returns nil unless the whole text is JSON objects, one after another.
func splitJSON(text []byte) (all []*document) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for start, line := 0, 1; ; {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			all[len(all)-1].text = text[start-len(all[len(all)-1].text):]
			return all
		} else if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		all = append(all, &document{text: text[start:end], line: line, isJSON: true})
		start, line = end, line+bytes.Count(text[start:end], []byte("\n"))
	}
}

// parseJSON keeps the order of keys. The YAML parser refuses some of JSON's escapes.
func parseJSON(decoder *json.Decoder) (*Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case string:
		return &Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: yaml.DoubleQuotedStyle}, nil
	case nil:
		return &Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case json.Delim:
		node := &Node{Kind: map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[value]}
		for decoder.More() {
			child, err := parseJSON(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.Token()
		return node, err
	}
	return &Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

func encodeJSON(node *Node, indent string) ([]byte, error) {
	var compact, out bytes.Buffer
	writeJSON(&compact, node)
	err := json.Indent(&out, compact.Bytes(), "", indent)
	return out.Bytes(), err
}

func writeJSON(out *bytes.Buffer, node *Node) {
	switch {
	case isNull(node):
		out.WriteString("null")
	case node.ShortTag() == "!!str":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(node.Value) // Text always encodes.
	case node.Kind == yaml.ScalarNode:
		out.WriteString(node.Value)
	default:
		brackets, separators := "[]", ",,"
		if node.Kind == yaml.MappingNode {
			brackets, separators = "{}", ",:"
		}
		out.WriteByte(brackets[0])
		for i, child := range node.Content {
			if i > 0 {
				out.WriteByte(separators[i%2])
			}
			writeJSON(out, child)
		}
		out.WriteByte(brackets[1])
	}
}
