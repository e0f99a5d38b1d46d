package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/inject"
	"leaderexec/internal/registry"
)

// inject writes nothing until all has worked, since its output is usually applied unseen.
func (call *invocation) inject() error {
	stream := new(documents.Stream)
	files := call.Injection.Files
	if files == nil {
		files = []string{"-"}
	}
	for _, path := range files {
		if err := readManifests(stream, path); err != nil {
			return err
		}
	}
	result, err := inject.Run(context.Background(), stream, inject.Request{
		Injection: call.Injection, Flags: call.RunFlags(), Namespace: call.Namespace, LookUp: registry.LookUp, Cluster: call.clusterReader(),
	})
	if err != nil {
		return err
	}
	var text []byte
	if call.Output == config.Kustomize {
		err = result.WriteComponent(stream, call.Injection.Dir)
	} else {
		text, err = stream.Bytes()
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
	return printOut(string(text), nil)
}

// readManifests takes from a directory the files that kubectl would.
func readManifests(stream *documents.Stream, path string) error {
	if entries, err := os.ReadDir(path); err == nil && path != "-" {
		for _, entry := range entries {
			if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) && !entry.IsDir() {
				err = cmp.Or(err, readManifests(stream, filepath.Join(path, entry.Name())))
			}
		}
		return err
	}
	file, name := os.Stdin, "stdin"
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("cannot read the manifests: %w; give -f a file or a directory, or pipe them in", err)
		}
		defer opened.Close()
		file, name = opened, path
	} else if term.IsTerminal(0) {
		return errors.New("no manifests to read; give -f FILE, or pipe them in")
	}
	if err := stream.Read(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// clusterReader connects only when it is first asked.
func (call *invocation) clusterReader() inject.Cluster {
	call.Local, call.Database = "", nil // Variables for other commands.
	open := sync.OnceValues(call.openAndLogIn)
	return func(ctx context.Context, query inject.Query) ([]byte, error) {
		where, err := open()
		if err != nil {
			return nil, err
		}
		connection, err := where.Cluster.Connect()
		if err != nil {
			return nil, err
		}
		root, namespace := "/api", cmp.Or(query.Namespace, where.Namespace)
		if strings.Contains(query.Version, "/") {
			root = "/apis"
		}
		request := connection.Request(http.MethodGet).AbsPath(root, query.Version).Namespace(namespace).Resource(query.Resource).SetHeader("Accept", "application/json")
		if query.Name != "" {
			request = request.Name(query.Name)
		} else {
			request = request.Param("labelSelector", query.Selector)
		}
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		result := connection.Do(ctx, request)
		if err := result.Error(); err != nil {
			return nil, fmt.Errorf("in namespace %q of %s: %w", namespace, where.Server, err)
		}
		return result.Raw()
	}
}

const lookUpTimeout = 10 * time.Second
