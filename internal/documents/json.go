package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// splitJSON divides text into documents, if all of it is a series of JSON objects. The white space
// between two objects belongs to the second.
func splitJSON(text []byte) (all []*document, isJSON bool) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	start := 0
	line := 1
	for len(all) <= maxDocuments {
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, false
		}
		end := int(decoder.InputOffset())
		all = append(all, &document{text: text[start:end], line: line, isJSON: true})
		line += bytes.Count(text[start:end], []byte("\n"))
		start = end
	}
	// The last document also keeps the white space at the end of the file.
	last := all[len(all)-1]
	last.text = slices.Concat(last.text, text[start:])
	return all, true
}

// parseJSON converts JSON to a YAML document node, keeping the order of keys and the spelling of
// numbers. The YAML parser cannot do this, because it refuses some of JSON's escapes.
func parseJSON(text []byte) (*Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	value, err := parseJSONValue(decoder)
	if err != nil {
		return nil, err
	}
	return newDocumentNode(value), nil
}

func parseJSONValue(decoder *json.Decoder) (*Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case json.Delim:
		return parseJSONCollection(decoder, value)
	case string:
		return &Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: yaml.DoubleQuotedStyle}, nil
	case nil:
		return newNull(), nil
	default: // A number or a boolean.
		return &Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}, nil
	}
}

// parseJSONCollection reads the rest of an object or array. The tokens of an object alternate
// between keys and values, just as the Content of a map does.
func parseJSONCollection(decoder *json.Decoder, opening json.Delim) (*Node, error) {
	node := &Node{Kind: yaml.SequenceNode}
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for decoder.More() {
		child, err := parseJSONValue(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err := decoder.Token() // The closing bracket.
	return node, err
}

// encodeJSON returns indented JSON that ends in a newline.
func encodeJSON(node *Node, indent string) ([]byte, error) {
	var unindented, out bytes.Buffer
	writeJSON(&unindented, node)
	if err := json.Indent(&out, unindented.Bytes(), "", indent); err != nil {
		return nil, err
	}
	out.WriteByte('\n')
	return out.Bytes(), nil
}

func writeJSON(out *bytes.Buffer, node *Node) {
	switch {
	case isNull(node):
		out.WriteString("null")
	case node.ShortTag() == "!!str":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(node.Value) // Encoding a string cannot fail.
	case node.Kind == yaml.ScalarNode:
		out.WriteString(node.Value)
	case node.Kind == yaml.MappingNode:
		writeJSONObject(out, node)
	default:
		writeJSONArray(out, node)
	}
}

func writeJSONObject(out *bytes.Buffer, node *Node) {
	out.WriteByte('{')
	separator := ""
	for key, value := range entries(node) {
		out.WriteString(separator)
		writeJSON(out, key)
		out.WriteByte(':')
		writeJSON(out, value)
		separator = ","
	}
	out.WriteByte('}')
}

func writeJSONArray(out *bytes.Buffer, node *Node) {
	out.WriteByte('[')
	for i, item := range node.Content {
		if i > 0 {
			out.WriteByte(',')
		}
		writeJSON(out, item)
	}
	out.WriteByte(']')
}
