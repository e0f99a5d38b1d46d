// Command image builds leaderexec's image for amd64 and arm64, pushes it, and prints its name with
// the digest. scripts/image runs it from the root of the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"leaderexec/packaging/dockerfile"
)

const (
	permissionCheckTimeout = 20 * time.Second
	uploadTimeout          = 15 * time.Minute
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "scripts/image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	tag, err := parseTag(args)
	if err != nil {
		return err
	}
	// The build takes minutes, so detect a missing login first.
	if err := checkPushPermission(tag); err != nil {
		return fmt.Errorf(`cannot push to %s: %w; check the name, and log in with "docker login"`, tag, err)
	}
	index, err := buildIndex()
	if err != nil {
		return err
	}
	if err := push(tag, index); err != nil {
		return fmt.Errorf("cannot push to %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", tag, digest)
	return nil
}

func parseTag(args []string) (name.Tag, error) {
	if len(args) != 1 || args[0] == "" || strings.HasPrefix(args[0], "-") {
		return name.Tag{}, errors.New("give one name to push to, such as registry.example/leaderexec:v1")
	}
	tag, err := name.NewTag(args[0])
	if err != nil {
		return name.Tag{}, fmt.Errorf("%w; write it like registry.example/leaderexec:v1", err)
	}
	return tag, nil
}

func checkPushPermission(tag name.Tag) error {
	// The library's check takes no context, so after a timeout this goroutine can be neither
	// stopped nor joined. The program exits then.
	result := make(chan error, 1)
	go func() {
		result <- remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport)
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(permissionCheckTimeout):
		return fmt.Errorf("no answer within %v", permissionCheckTimeout)
	}
}

// buildIndex builds the multi-platform image.
func buildIndex() (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := buildImage(architecture)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index, nil
}

// buildImage compiles a static binary for one architecture, and builds the Dockerfile around it.
func buildImage(architecture string) (v1.Image, error) {
	dir, err := os.MkdirTemp("", "leaderexec-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	fmt.Fprintln(os.Stderr, "building for", architecture)
	binary := filepath.Join(dir, "leaderexec")
	cmd := exec.Command("go", "build", "-buildvcs=true", "-tags=urfave_cli_no_docs", "-ldflags=-s -w",
		"-o", binary, ".")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return dockerfile.Build("Dockerfile", dir, architecture)
}

func push(tag name.Tag, index v1.ImageIndex) error {
	ctx, cancel := context.WithTimeout(context.Background(), uploadTimeout)
	defer cancel()
	return remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
