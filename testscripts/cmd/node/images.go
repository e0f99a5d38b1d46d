package main

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"leaderexec/packaging/dockerfile"
	"leaderexec/testscripts/rig"
)

// files is a layer's content, by path. Everything in it may be read and run by all.
type files map[string][]byte

func read(path string) []byte { return rig.Must(os.ReadFile(path)) }

func (f files) layer() v1.Layer {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, path := range slices.Sorted(maps.Keys(f)) {
		check(archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(f[path]))}))
		rig.Must(archive.Write(f[path]))
	}
	check(archive.Close())
	return rig.Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil },
		tarball.WithCompressionLevel(0)))
}

func image(config v1.Config, layers ...v1.Layer) v1.Image {
	base := rig.Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: config}))
	return rig.Must(mutate.AppendLayers(base, layers...))
}

func fromDockerfile(context string) v1.Image {
	return rig.Must(dockerfile.Build("Dockerfile", context, runtime.GOARCH))
}

// withLibraries holds unpacked programs at their usual paths, and all that they load.
func withLibraries(paths ...string) files {
	content := files{}
	for _, path := range paths {
		content[path] = read(at("tools/programs", path))
		ldd := exec.Command("ldd", at("tools/programs", path))
		ldd.Env = []string{"LD_LIBRARY_PATH=" + libraries("programs")}
		for _, library := range regexp.MustCompile(`(/\S+) \(`).FindAllStringSubmatch(string(rig.Must(ldd.Output())), -1) {
			content[strings.TrimPrefix(library[1], at("tools/programs"))] = read(library[1])
		}
	}
	return content
}

// job is a user's program: a witness with the flags in $JOB, which becomes the given command if there is one.
func job(command string) []byte {
	return []byte("#!/bin/sh\nexec witness $JOB /evidence \"$HOSTNAME\" " + command + "\n")
}

const nginxConfig = `daemon off; pid /tmp/pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path /tmp/t; proxy_temp_path /tmp/t; fastcgi_temp_path /tmp/t; uwsgi_temp_path /tmp/t; scgi_temp_path /tmp/t;
	server { listen 8080; root /evidence; }
}
`

const httpdConfig = `LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName localhost
Listen 8080
DefaultRuntimeDir /tmp
PidFile /tmp/pid
ErrorLog /tmp/errors
DocumentRoot /evidence
`

// buildImages makes those that the manifests name, and a few more for the tests to swap in.
func buildImages() {
	check(rig.Build(at("bin"), true, "-ldflags=-s -w", "-tags=urfave_cli_no_docs", "leaderexec", "leaderexec/testscripts/cmd/witness"))
	check(rig.LastRelease.Build(at("released/leaderexec")))
	busybox := read(at("tools/node/bin/busybox"))
	base := files{"/bin/sh": busybox, "/bin/sleep": busybox, "/bin/witness": read(at("bin/witness"))}.layer()
	programs := files{"/bin/scheduler": job(""), "/bin/backup": job(""), "/bin/migrate": job(""), "/bin/search": job("")}.layer()
	app := image(v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sleep", "3600"}}, base, programs)

	nginx, httpd := withLibraries("/usr/sbin/nginx"),
		withLibraries("/usr/sbin/apache2", "/usr/lib/apache2/modules/mod_mpm_event.so", "/usr/lib/apache2/modules/mod_authz_core.so")
	nginx["/config"], nginx["/bin/gateway"] = []byte(nginxConfig), job("/usr/sbin/nginx -e stderr -c /config")
	httpd["/config"], httpd["/bin/gateway"] = []byte(httpdConfig), job("/usr/sbin/apache2 -d /tmp -f /config -DFOREGROUND")
	// Its threads cannot end without this, which it loads only then.
	for _, path := range rig.Must(filepath.Glob("/lib/*-linux-*/libgcc_s.so.1")) {
		httpd[path] = read(path)
	}
	images := map[name.Reference]v1.Image{}
	for tag, content := range map[string]v1.Image{
		"leaderexec:v1": fromDockerfile(at("bin")), "leaderexec:released": fromDockerfile(at("released")),
		// Its CMD exits immediately, so it serves only if args take the place of that.
		"shop:nginx": image(v1.Config{
			Env: []string{"PATH=/bin"}, Entrypoint: []string{"/bin/launch"}, Cmd: []string{"/usr/sbin/nginx", "-v"}, StopSignal: "SIGQUIT",
		}, base, nginx.layer(), files{"/bin/launch": job(`"$@"`)}.layer()),
		"pause:v1":     image(v1.Config{Entrypoint: []string{"/bin/sleep", "86400"}}, base),
		"scheduler:v1": app, "backup:v1": app, "shop:v42": app, "search:v1": app,
		"gateway:v1":    image(v1.Config{Env: []string{"PATH=/bin"}, StopSignal: "SIGQUIT"}, base, nginx.layer()),
		"gateway:httpd": image(v1.Config{Env: []string{"PATH=/bin"}, StopSignal: "SIGWINCH"}, base, httpd.layer()),
	} {
		images[rig.Must(name.NewTag("example/"+tag))] = content
	}
	check(tarball.MultiRefWriteToFile(at("images/all.tar"), images))
}

// pushImages fills the node's own registry, for inject to look up and the kubelet to pull.
func pushImages() {
	for _, tag := range []string{"leaderexec:v1", "shop:nginx"} {
		content := rig.Must(tarball.ImageFromPath(at("images/all.tar"), new(rig.Must(name.NewTag("example/"+tag)))))
		var err error
		rig.Await(time.Minute, func() bool {
			err = remote.Write(rig.Must(name.NewTag("127.0.0.1:5000/"+tag)), content)
			return err == nil
		})
		check(err)
	}
}
