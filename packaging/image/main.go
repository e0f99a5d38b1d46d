// Command image builds leaderexec's image for amd64 and arm64, pushes it, and prints its name with the digest.
// scripts/image runs it from the root of the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// The registry has this long for its first answer, and for the upload.
const firstAnswer, upload = 20 * time.Second, 15 * time.Minute

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "scripts/image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 || args[0] == "" || args[0][0] == '-' {
		return errors.New("give one name to push to, such as registry.example/leaderexec:v1")
	}
	tag, err := name.NewTag(args[0])
	if err != nil {
		return fmt.Errorf("%w; write it like registry.example/leaderexec:v1", err)
	}
	// The build takes minutes, so a missing login is found first.
	checked := make(chan error, 1)
	go func() { checked <- remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport) }()
	select {
	case err = <-checked:
	case <-time.After(firstAnswer):
		err = fmt.Errorf("no answer within %v", firstAnswer)
	}
	if err != nil {
		return fmt.Errorf(`cannot push to %s: %w; check the name, and log in with "docker login"`, tag, err)
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := build(architecture)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	ctx, cancel := context.WithTimeout(context.Background(), upload)
	defer cancel()
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("cannot push to %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return err
}

func build(architecture string) (v1.Image, error) {
	dir, err := os.MkdirTemp("", "leaderexec-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	fmt.Fprintln(os.Stderr, "building for", architecture)
	cmd := exec.Command("go", "build", "-buildvcs=true", "-tags=urfave_cli_no_docs", "-ldflags=-s -w", "-o", filepath.Join(dir, "leaderexec"), ".")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return dockerfile.Build("Dockerfile", dir, architecture)
}
