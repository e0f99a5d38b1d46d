// Package registry asks an image's registry how the image starts and stops its program.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// patience bounds a whole look-up.
const patience = 20 * time.Second

// A Program is the part of an image's configuration that a wrapper must repeat.
type Program struct {
	Entrypoint []string `yaml:"entrypoint,omitempty,flow"`
	Cmd        []string `yaml:"cmd,omitempty,flow"`
	// StopSignal has no SIG in front.
	StopSignal string `yaml:"stopSignal,omitempty"`
}

// Normal gives equal programs one form. An ENTRYPOINT of one empty word is how a Dockerfile resets it.
func (p Program) Normal() Program {
	if len(p.Entrypoint) == 0 || slices.Equal(p.Entrypoint, []string{""}) {
		p.Entrypoint = nil
	}
	if len(p.Cmd) == 0 {
		p.Cmd = nil
	}
	if p.StopSignal = strings.TrimPrefix(strings.ToUpper(p.StopSignal), "SIG"); p.StopSignal == "" {
		p.StopSignal = "TERM"
	}
	return p
}

// CheckName refuses what cannot be an image's name.
func CheckName(image string) error {
	_, err := name.ParseReference(image)
	return err
}

// LookUp logs in as docker would. Any node may run the pod, so all Linux platforms must agree.
func LookUp(ctx context.Context, image string) (Program, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	program, err := lookUp(ctx, image)
	refusal, refused := errors.AsType[*transport.Error](err)
	switch {
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("its registry gave no answer within %v", patience)
	case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		err = errors.New(`its registry denies access, or has no such image; check the name, and log in with "docker login"`)
	case refused && refusal.StatusCode == http.StatusNotFound:
		err = errors.New("its registry has no such image; check the name and tag, and push it first")
	}
	return program, err
}

func lookUp(ctx context.Context, image string) (Program, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return Program{}, err
	}
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return Program{}, err
	}
	variants, err := variantsOf(found)
	if err != nil {
		return Program{}, err
	}
	var first Program
	platform := ""
	for _, variant := range variants {
		file, err := variant.ConfigFile()
		if err != nil {
			return Program{}, err
		}
		switch program := (Program{file.Config.Entrypoint, file.Config.Cmd, file.Config.StopSignal}).Normal(); {
		case file.OS != "linux":
		case platform == "":
			first, platform = program, file.Platform().String()
		case !reflect.DeepEqual(program, first):
			return Program{}, fmt.Errorf("its ENTRYPOINT, CMD or STOPSIGNAL differs between %s and %s; name one platform's image by its digest", platform, file.Platform())
		}
	}
	if platform == "" {
		return Program{}, errors.New("it has no variant for Linux")
	}
	return first, nil
}

// variantsOf leaves out other systems' images, and the attestations that an index lists beside them.
func variantsOf(found *remote.Descriptor) (variants []v1.Image, err error) {
	if !found.MediaType.IsIndex() {
		only, err := found.Image()
		return []v1.Image{only}, err
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range listed.Manifests {
		if entry.MediaType.IsImage() && (entry.Platform == nil || entry.Platform.OS == "linux") {
			variant, err := index.Image(entry.Digest)
			if err != nil {
				return nil, err
			}
			variants = append(variants, variant)
		}
	}
	return variants, nil
}
