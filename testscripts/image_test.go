package testscripts

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestTheImageIsBuiltAndPushed(t *testing.T) {
	long(t)
	s := newScene(t)
	address := s.registry()
	script := func(image string) (string, error) {
		cmd := exec.Command("../scripts/image", image)
		cmd.Env = append(os.Environ(), "DOCKER_CONFIG="+s.path(".docker"), "HOME="+s.dir, "XDG_RUNTIME_DIR="+s.dir, "REGISTRY_AUTH_FILE=")
		for _, variable := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} { // These would move with HOME.
			cmd.Env = append(cmd.Env, variable+"="+strings.TrimSpace(string(must(exec.Command("go", "env", variable).Output()))))
		}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for image, want := range map[string]string{address + "/leaderexec:v1": "docker login", s.silentRegistry() + "/leaderexec:v1": "cannot push", "Not A Name": "write it like"} {
		if said, err := script(image); err == nil || !strings.Contains(said, want) || strings.Contains(said, "building") {
			t.Fatalf("%s: %v: %s", image, err, said)
		}
	}
	s.logIn(address, registryPassword)
	said, err := script(address + "/leaderexec:v1")
	if err != nil {
		t.Fatal(said)
	}
	pushed := must(name.ParseReference(said[strings.LastIndex(said, address) : len(said)-1]))
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		image := must(remote.Image(pushed, registryLogin, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture})))
		files := tar.NewReader(mutate.Extract(image))
		header, config := must(files.Next()), must(image.ConfigFile()).Config
		program := must(io.ReadAll(files))
		if binary := must(elf.NewFile(bytes.NewReader(program))); binary.Machine != machine || binary.Section(".interp") != nil ||
			config.Entrypoint[0] != "/"+header.Name || config.User != "65532:65532" {
			t.Fatalf("%s: %s is for %v, with %+v", architecture, header.Name, binary.Machine, config)
		}
		if architecture == runtime.GOARCH {
			s.write("extracted", string(program))
			s.await("the image's binary runs", func() bool { return s.command("./extracted", "--lease=job", "true").Run() == nil })
		}
	}
}
