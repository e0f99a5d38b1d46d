// Package registry reads an image's ENTRYPOINT, CMD and STOPSIGNAL from its registry, so that
// "leaderexec inject" can start and stop the program as the container runtime would. Start at [LookUp].
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// lookUpTimeout limits all the requests of one look-up together.
const lookUpTimeout = 20 * time.Second

var (
	errDenied = errors.New(
		`its registry denies access, or has no such image; check the name, and log in with "docker login"`)
	errNotFound = errors.New("its registry has no such image; check the name and tag, and push it first")
	errNotLinux = errors.New("it has no variant for Linux on amd64 or arm64")
)

// A Program is the part of an image's configuration that says how to start and stop it.
// The YAML keys are stored in inject's annotation.
type Program struct {
	Entrypoint []string `yaml:"entrypoint,omitempty,flow"`
	Cmd        []string `yaml:"cmd,omitempty,flow"`
	// StopSignal has no SIG prefix.
	StopSignal string `yaml:"stopSignal,omitempty"`
}

// Normalized returns the canonical form of p, so that equivalent Programs are equal.
func (p Program) Normalized() Program {
	// A Dockerfile resets an inherited ENTRYPOINT by setting it to [""].
	if len(p.Entrypoint) == 0 || slices.Equal(p.Entrypoint, []string{""}) {
		p.Entrypoint = nil
	}
	if len(p.Cmd) == 0 {
		p.Cmd = nil
	}
	p.StopSignal = strings.TrimPrefix(strings.ToUpper(p.StopSignal), "SIG")
	if p.StopSignal == "" {
		p.StopSignal = "TERM"
	}
	return p
}

func (p Program) equal(other Program) bool {
	return slices.Equal(p.Entrypoint, other.Entrypoint) &&
		slices.Equal(p.Cmd, other.Cmd) &&
		p.StopSignal == other.StopSignal
}

// CheckName returns an error unless image is a valid image reference.
func CheckName(image string) error {
	_, err := name.ParseReference(image)
	return err
}

// LookUp fetches an image's Program, with the credentials that docker would use. Its errors call
// the image "it", so the caller should name the image first.
func LookUp(ctx context.Context, image string) (Program, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	program, err := fetchProgram(ctx, image)
	if err != nil {
		return Program{}, explain(ctx, err)
	}
	return program, nil
}

// explain replaces the common failures with errors that suggest a remedy.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("its registry gave no answer within %v", lookUpTimeout)
	}
	response, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return errDenied
	case http.StatusNotFound:
		return errNotFound
	default:
		return err
	}
}

func fetchProgram(ctx context.Context, image string) (Program, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return Program{}, err
	}
	credentials := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	descriptor, err := remote.Get(reference, remote.WithContext(ctx), credentials)
	if err != nil {
		return Program{}, err
	}
	variants, err := variantsOf(descriptor)
	if err != nil {
		return Program{}, err
	}
	return commonProgram(variants)
}

// variantsOf returns a single image, or the images of a multi-platform index on which leaderexec can run.
// Each one counts as a pull against a registry's limit.
func variantsOf(descriptor *remote.Descriptor) ([]v1.Image, error) {
	if !descriptor.MediaType.IsIndex() {
		image, err := descriptor.Image()
		if err != nil {
			return nil, err
		}
		return []v1.Image{image}, nil
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var variants []v1.Image
	for _, entry := range manifest.Manifests {
		if !entry.MediaType.IsImage() || !mayBeSupported(entry.Platform) {
			continue
		}
		variant, err := index.Image(entry.Digest)
		if err != nil {
			return nil, err
		}
		variants = append(variants, variant)
	}
	return variants, nil
}

// mayBeSupported is false for an attestation too.
func mayBeSupported(platform *v1.Platform) bool {
	return platform == nil || platform.OS == "linux" && slices.Contains([]string{"amd64", "arm64"}, platform.Architecture)
}

// commonProgram returns the Program of the Linux variants. They must all have the same one, because
// the pod may run on a node of any architecture.
func commonProgram(variants []v1.Image) (Program, error) {
	var first *v1.ConfigFile
	for _, variant := range variants {
		file, err := variant.ConfigFile()
		if err != nil {
			return Program{}, err
		}
		if file.OS != "linux" {
			continue
		}
		if first == nil {
			first = file
		}
		if !programOf(file).equal(programOf(first)) {
			return Program{}, fmt.Errorf("its ENTRYPOINT, CMD or STOPSIGNAL differs between %s and %s; "+
				"name one platform's image by its digest", first.Platform(), file.Platform())
		}
	}
	if first == nil {
		return Program{}, errNotLinux
	}
	return programOf(first), nil
}

func programOf(file *v1.ConfigFile) Program {
	program := Program{
		Entrypoint: file.Config.Entrypoint,
		Cmd:        file.Config.Cmd,
		StopSignal: file.Config.StopSignal,
	}
	return program.Normalized()
}
