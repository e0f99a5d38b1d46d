package registry

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	fakeregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestNormalized(t *testing.T) {
	for _, tt := range []struct{ given, want Program }{
		{Program{}, Program{StopSignal: "TERM"}},
		{Program{Entrypoint: []string{""}, Cmd: []string{}}, Program{StopSignal: "TERM"}},
		{Program{Cmd: []string{"sh"}, StopSignal: "sigquit"}, Program{Cmd: []string{"sh"}, StopSignal: "QUIT"}},
	} {
		if got := tt.given.Normalized(); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%#v: got %#v, want %#v", tt.given, got, tt.want)
		}
	}
}

// serve starts a registry on loopback, and returns the name of an image in it. It also hides the
// user's own credentials.
func serve(t *testing.T, handler http.Handler) string {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://") + "/app:v1"
}

func newRegistry() http.Handler {
	return fakeregistry.New(fakeregistry.Logger(log.New(io.Discard, "", 0)))
}

// push uploads an index that has an image for each configuration.
func push(t *testing.T, image string, configs []*v1.ConfigFile) {
	var index v1.ImageIndex = empty.Index
	for _, config := range configs {
		variant, err := mutate.ConfigFile(empty.Image, config)
		if err != nil {
			t.Fatal(err)
		}
		entry := mutate.IndexAddendum{Add: variant, Descriptor: v1.Descriptor{Platform: config.Platform()}}
		index = mutate.AppendManifests(index, entry)
	}
	tag, err := name.NewTag(image)
	if err != nil {
		t.Fatal(err)
	}
	if err := remote.WriteIndex(tag, index); err != nil {
		t.Fatal(err)
	}
}

func TestLookUpComparesTheLinuxVariants(t *testing.T) {
	variant := func(system, architecture, cmd string) *v1.ConfigFile {
		return &v1.ConfigFile{OS: system, Architecture: architecture, Config: v1.Config{Cmd: []string{cmd}}}
	}
	amd64 := variant("linux", "amd64", "serve")
	windows := variant("windows", "amd64", "serve.exe")

	for _, tt := range []struct {
		name     string
		variants []*v1.ConfigFile
		wantErr  string
	}{
		{"they agree", []*v1.ConfigFile{amd64, variant("linux", "arm64", "serve")}, ""},
		{"Windows is ignored", []*v1.ConfigFile{windows, amd64}, ""},
		{"they differ", []*v1.ConfigFile{amd64, variant("linux", "arm64", "x")}, "linux/amd64 and linux/arm64"},
		{"only Windows", []*v1.ConfigFile{windows}, "no variant for Linux"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			image := serve(t, newRegistry())
			push(t, image, tt.variants)
			got, err := LookUp(t.Context(), image)
			if tt.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tt.wantErr) {
					t.Errorf("got %v, want %q", err, tt.wantErr)
				}
				return
			}
			want := Program{Cmd: []string{"serve"}, StopSignal: "TERM"}
			if err != nil || !got.equal(want) {
				t.Errorf("got %v and %v, want %v", got, err, want)
			}
		})
	}
}

func TestLookUpExplainsRefusals(t *testing.T) {
	forbidden := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	for _, tt := range []struct {
		handler http.Handler
		want    error
	}{
		{newRegistry(), errNotFound},
		{forbidden, errDenied},
	} {
		_, err := LookUp(t.Context(), serve(t, tt.handler))
		if !errors.Is(err, tt.want) {
			t.Errorf("got %v, want %v", err, tt.want)
		}
	}
}
