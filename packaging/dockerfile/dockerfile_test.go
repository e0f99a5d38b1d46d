package dockerfile

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// buildProject builds the project's Dockerfile around a stand-in binary with the given time.
func buildProject(t *testing.T, modified time.Time) v1.Image {
	dir := t.TempDir()
	binary := filepath.Join(dir, "leaderexec")
	if err := os.WriteFile(binary, []byte("binary"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(binary, modified, modified); err != nil {
		t.Fatal(err)
	}
	return must(Build("../../Dockerfile", dir, "arm64"))
}

func TestTheProjectsImage(t *testing.T) {
	image := buildProject(t, time.Unix(1_000_000_000, 0))

	file := must(image.ConfigFile())
	if got := file.Platform().String(); got != "linux/arm64" {
		t.Errorf("the platform is %s", got)
	}
	if file.Config.User != "65532:65532" || !slices.Equal(file.Config.Entrypoint, []string{"/leaderexec"}) {
		t.Errorf("the configuration is %+v", file.Config)
	}

	files := mutate.Extract(image)
	defer files.Close()
	header := must(tar.NewReader(files).Next())
	if header.Name != "leaderexec" || header.Mode != 0o755 {
		t.Errorf("the first file is %s, with mode %o", header.Name, header.Mode)
	}

	later := buildProject(t, time.Unix(1_800_000_000, 0))
	if must(later.Digest()) != must(image.Digest()) {
		t.Error("the digest depends on the file's time")
	}
}

func TestRefusedLines(t *testing.T) {
	for line, want := range map[string]error{
		"FROM alpine":           errUnsupported,
		"RUN true":              errUnsupported,
		"COPY --chown=1 a /a":   errUnsupported,
		"COPY missing /missing": fs.ErrNotExist,
	} {
		if err := newBuilder(t.TempDir(), "amd64").apply(line); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
}
