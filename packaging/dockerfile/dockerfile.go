// Package dockerfile builds the project's image without Docker.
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

// Build does what the file says, and refuses what it does not know. The same files give the same digest.
func Build(path, context, architecture string) (v1.Image, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file := v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}}
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	for line := range strings.Lines(string(text)) {
		switch words := strings.Fields(line); {
		case len(words) == 0, strings.HasPrefix(line, "#"), slices.Equal(words, []string{"FROM", "scratch"}):
		case words[0] == "COPY" && len(words) == 3:
			err = addProgram(archive, filepath.Join(context, words[1]), words[2])
		case words[0] == "USER" && len(words) == 2:
			file.Config.User = words[1]
		case words[0] == "ENTRYPOINT":
			err = json.Unmarshal([]byte(strings.TrimPrefix(line, words[0])), &file.Config.Entrypoint)
		default:
			err = errors.New("this builder does not know that line")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w", path, strings.TrimSpace(line), err)
		}
	}
	closeErr := archive.Close()
	base, baseErr := mutate.ConfigFile(empty.Image, &file)
	layer, layerErr := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil })
	if err := errors.Join(closeErr, baseErr, layerErr); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func addProgram(archive *tar.Writer, source, target string) error {
	program, err := os.ReadFile(source)
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(target, "/"), Mode: 0o755, Size: int64(len(program))})
	}
	if err == nil {
		_, err = archive.Write(program)
	}
	return err
}
