package testscripts

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"leaderexec/testscripts/rig"
)

// The registry's one user, and the hash of that password.
const (
	registryUser, registryPassword = "tester", "s3cret-word"
	registryPasswordHash           = "$2b$04$abcdefghijklmnopqrstuuzQDw2v3CQSMowG.sq3X.nH1lfmlmQMW"
)

var registryLogin = remote.WithAuth(&authn.Basic{Username: registryUser, Password: registryPassword})

// registry starts Docker's own, which wants a login, and returns its address.
func (s *scene) registry() string {
	address := "127.0.0.1:" + rig.FreePort()
	s.write("htpasswd", registryUser+":"+registryPasswordHash+"\n")
	s.write("registry.yaml", fmt.Sprintf("version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\nstorage: {filesystem: {rootdirectory: images}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: htpasswd}}\n", address))
	s.launch("registry", s.command("docker-registry", "serve", "registry.yaml"))
	s.await("the registry listens", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return address
}

// logIn writes what "docker login" does.
func (s *scene) logIn(address, password string) {
	s.check(os.MkdirAll(s.path(".docker"), 0o700))
	s.write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte(registryUser+":"+password))))
}

// push makes an index of one image for each platform, and returns its digest.
func (s *scene) push(image string, configs map[string]v1.Config) string {
	var index v1.ImageIndex = empty.Index
	for text, config := range configs {
		platform := must(v1.ParsePlatform(text))
		variant := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, Config: config}))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: variant, Descriptor: v1.Descriptor{Platform: platform}})
	}
	s.check(remote.WriteIndex(must(name.ParseReference(image)), index, registryLogin))
	return must(index.Digest()).String()
}

func TestInjectAsksTheRegistry(t *testing.T) {
	slow(t)
	s := newScene(t)
	address := s.registry()
	nginx := v1.Config{Entrypoint: []string{"/start", "$(HOME)"}, Cmd: []string{"nginx", "-g"}, StopSignal: "SIGQUIT"}
	digest := s.push(address+"/web:v1", map[string]v1.Config{"linux/amd64": nginx, "linux/arm64": nginx, "windows/amd64": {Cmd: []string{"cmd"}}, "unknown/unknown": {}})
	s.push(address+"/web:v2", map[string]v1.Config{"linux/amd64": {Cmd: []string{"caddy"}}})
	s.push(address+"/web:odd", map[string]v1.Config{"linux/amd64": nginx, "linux/arm64": {Entrypoint: nginx.Entrypoint, Cmd: nginx.Cmd}})
	s.push(address+"/web:windows", map[string]v1.Config{"windows/amd64": nginx})

	s.wantRefusal(plainWeb(address+"/web:v1"), "", "denies access", "docker login", "--entrypoint")
	s.logIn(address, "wrong-word")
	s.wantNotIn(s.wantRefusal(plainWeb(address+"/web:v1"), "", "denies access"), "wrong-word")
	s.logIn(address, registryPassword)
	s.wantRefusal(plainWeb(address+"/web:v9"), "", "no such image")
	s.wantRefusal(plainWeb(address+"/web:odd"), "", "differs between linux/", "digest")
	s.wantRefusal(plainWeb(address+"/web:windows"), "", "no variant for Linux")
	for _, image := range []string{"/web:v1", "/web@" + digest, "/web:v2@" + digest} {
		s.wantIn(s.inject(plainWeb(address+image), ""), "- --stop-signal=QUIT\n", "- --\n            - /start\n            - $$(HOME)\n", "args: [nginx, -g]")
	}

	// The record spares a second look, until the image changes.
	wrapped := s.inject(plainWeb(address+"/web:v1"), "")
	rerun := s.inject(strings.Replace(wrapped, "          image: "+address+"/web:v1", "          image: "+address+"/web:v2", 1), "")
	s.wantIn(rerun, "- --stop-signal=TERM\n", "args: [caddy]")
	s.wantNotIn(rerun, "/start", "nginx")
	s.logIn(address, "wrong-word")
	if s.inject(wrapped, "") != wrapped {
		t.Fatal("its own output has changed")
	}
}

// silentRegistry accepts connections, as far as the kernel does, and never answers.
func (s *scene) silentRegistry() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestInjectGivesUpOnARegistryThatHangs(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.wantRefusal(plainWeb(s.silentRegistry()+"/web:v1"), "", "no answer within 20s", "--entrypoint")
}
