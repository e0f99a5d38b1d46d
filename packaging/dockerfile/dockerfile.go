// Package dockerfile builds the project's image without Docker. It understands only the few
// instructions that the project's own Dockerfile uses.
package dockerfile

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var errUnsupported = errors.New("this builder supports only FROM scratch, COPY, USER and ENTRYPOINT")

// Build builds the Dockerfile at path into a Linux image with one layer. It fails on any
// instruction that it does not support. The same input files always give the same digest.
func Build(path, contextDir, architecture string) (v1.Image, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	b := newBuilder(contextDir, architecture)
	for line := range strings.Lines(string(text)) {
		if err := b.apply(line); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", path, strings.TrimSpace(line), err)
		}
	}
	return b.finish()
}

// A builder collects an image's configuration, and the files of its layer.
type builder struct {
	contextDir string
	config     v1.ConfigFile
	layer      bytes.Buffer
	// archive writes to layer.
	archive *tar.Writer
}

func newBuilder(contextDir, architecture string) *builder {
	b := &builder{
		contextDir: contextDir,
		config:     v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}},
	}
	b.archive = tar.NewWriter(&b.layer)
	return b
}

// apply carries out one line of the Dockerfile.
func (b *builder) apply(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 || strings.HasPrefix(line, "#") {
		return nil
	}
	instruction, args := words[0], words[1:]
	switch {
	case instruction == "FROM" && slices.Equal(args, []string{"scratch"}):
		return nil
	case instruction == "COPY" && len(args) == 2:
		return b.copyExecutable(args[0], args[1])
	case instruction == "USER" && len(args) == 1:
		b.config.Config.User = args[0]
		return nil
	case instruction == "ENTRYPOINT":
		array := strings.TrimPrefix(line, instruction)
		return json.Unmarshal([]byte(array), &b.config.Config.Entrypoint)
	default:
		return errUnsupported
	}
}

// copyExecutable adds a file to the layer. It omits the file's time and owner, so that builds are
// reproducible.
func (b *builder) copyExecutable(source, target string) error {
	content, err := os.ReadFile(filepath.Join(b.contextDir, source))
	if err != nil {
		return err
	}
	header := &tar.Header{Name: strings.TrimPrefix(target, "/"), Mode: 0o755, Size: int64(len(content))}
	if err := b.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = b.archive.Write(content)
	return err
}

func (b *builder) finish() (v1.Image, error) {
	if err := b.archive.Close(); err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &b.config)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(b.layer.Bytes())), nil
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
