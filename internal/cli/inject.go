package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"leaderexec/internal/backend"
	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/inject"
	"leaderexec/internal/registry"
)

// injectMemoryLimit makes the garbage collector work harder for the largest input that is accepted.
const injectMemoryLimit = 640 << 20

// inject carries out "leaderexec inject". It prints nothing until every step has succeeded, because
// its output is usually piped straight into kubectl.
func (call *invocation) inject() error {
	debug.SetMemoryLimit(injectMemoryLimit)
	stream, err := readManifests(call.Injection.Files)
	if err != nil {
		return err
	}
	result, err := inject.Run(context.Background(), stream, inject.Request{
		Injection: call.Injection,
		Flags:     call.RunFlags(),
		Namespace: call.Namespace,
		LookUp:    registry.LookUp,
		Cluster:   call.clusterReader(),
	})
	if err != nil {
		return err
	}
	var output []byte
	if call.Output == config.Kustomize {
		err = result.WriteComponent(stream, call.Injection.Dir)
	} else {
		output, err = stream.Bytes()
	}
	if err != nil {
		return err
	}
	for _, change := range result.Changes {
		call.log.Info().Msg(change)
	}
	for _, warning := range result.Warnings {
		call.log.Warn().Msg(warning)
	}
	return writeStdout(string(output))
}

// stdinPath is the value of --filename that means stdin.
const stdinPath = "-"

// readManifests reads the files and directories of --filename, or stdin if there are none.
func readManifests(paths []string) (*documents.Stream, error) {
	if paths == nil {
		paths = []string{stdinPath}
	}
	stream := new(documents.Stream)
	for _, path := range paths {
		if err := readManifestPath(stream, path); err != nil {
			return nil, err
		}
	}
	return stream, nil
}

// manifestExtensions are those of the files that kubectl reads from a directory.
var manifestExtensions = []string{".yaml", ".yml", ".json"}

func readManifestPath(stream *documents.Stream, path string) error {
	if path == stdinPath {
		if term.IsTerminal(0) {
			return errors.New("no manifests to read; give -f FILE, or pipe them in")
		}
		return readManifestFile(stream, os.Stdin, "stdin")
	}
	if entries, err := os.ReadDir(path); err == nil {
		return readManifestDirectory(stream, path, entries)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the manifests: %w; give -f a file or a directory, or pipe them in", err)
	}
	defer file.Close()
	return readManifestFile(stream, file, path)
}

func readManifestDirectory(stream *documents.Stream, dir string, entries []os.DirEntry) error {
	for _, entry := range entries {
		if entry.IsDir() || !slices.Contains(manifestExtensions, filepath.Ext(entry.Name())) {
			continue
		}
		if err := readManifestPath(stream, filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func readManifestFile(stream *documents.Stream, file *os.File, name string) error {
	if err := stream.Read(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// clusterReader returns the function by which inject reads objects from the cluster. It connects on
// its first call, since many injections need no cluster.
func (call *invocation) clusterReader() inject.Cluster {
	// inject rejects these flags, so any value comes from a variable that is meant for other commands.
	call.Local = ""
	call.Database = nil
	open := sync.OnceValues(call.openAndLogIn)
	return func(ctx context.Context, query inject.Query) ([]byte, error) {
		where, err := open()
		if err != nil {
			return nil, err
		}
		return queryCluster(ctx, where, query)
	}
}

// clusterQueryTimeout limits each of inject's requests.
const clusterQueryTimeout = 10 * time.Second

// queryCluster gets one object, or lists several by their labels, as JSON.
func queryCluster(ctx context.Context, where backend.Backend, query inject.Query) ([]byte, error) {
	connection, err := where.Cluster.Connect()
	if err != nil {
		return nil, err
	}
	root := "/api"
	if hasGroup := strings.Contains(query.Version, "/"); hasGroup {
		root = "/apis"
	}
	namespace := cmp.Or(query.Namespace, where.Namespace)
	request := connection.Request(http.MethodGet).
		AbsPath(root, query.Version).
		Namespace(namespace).
		Resource(query.Resource).
		SetHeader("Accept", "application/json")
	if query.Name != "" {
		request = request.Name(query.Name)
	} else {
		request = request.Param("labelSelector", query.Selector)
	}

	ctx, cancel := context.WithTimeout(ctx, clusterQueryTimeout)
	defer cancel()
	result := connection.Do(ctx, request)
	if err := result.Error(); err != nil {
		return nil, fmt.Errorf("in namespace %q of %s: %w", namespace, where.Server, err)
	}
	return result.Raw()
}
