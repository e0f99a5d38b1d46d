package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

// A plain describes an unwrapped workload named "web". spec, pod and container each have extra keys
// for that map, in YAML's flow style. others has further documents.
type plain struct{ kind, spec, pod, container, others string }

func (p plain) String() string {
	extended := func(keys, extra string) string { return "{" + strings.TrimSuffix(keys+", "+extra, ", ") + "}" }
	container := extended("name: web, image: web", p.container)
	pod := extended("containers: ["+container+"]", p.pod)
	template := "{metadata: {labels: {app: web}}, spec: " + pod + "}"
	spec := extended("selector: {matchLabels: {app: web}}, template: "+template, p.spec)

	kind := workloadKind(cmp.Or(p.kind, "Deployment"))
	return fmt.Sprintf("apiVersion: %s/v1\nkind: %s\nmetadata: {name: web}\nspec: %s\n%s",
		kind.group(), kind, spec, p.others)
}

// other returns a document with an object named "other".
func other(apiVersion, kind, rest string) string {
	return "---\n{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: other}, " + rest + "}\n"
}

func leaseRole(names string) string {
	return other(rbacGroup+"/v1", "ClusterRole", "rules: [{resources: [leases], resourceNames: "+names+"}]")
}

func policy(spec string) string {
	return other(networkingGroup+"/v1", "NetworkPolicy", "spec: {"+spec+"}")
}

var (
	webService      = other("v1", "Service", "spec: {selector: {app: web}}")
	headlessService = other("v1", "Service", "spec: {clusterIP: None, selector: {app: web}}")
	webAutoscaler   = other("autoscaling/v2", "HorizontalPodAutoscaler",
		"spec: {scaleTargetRef: {kind: Deployment, name: web}}")
)

var images = map[string]registry.Program{
	"web":   {Entrypoint: []string{"start"}, Cmd: []string{"serve", "$(X)"}, StopSignal: "QUIT"},
	"bare":  {StopSignal: "TERM"},
	"s6":    {Entrypoint: []string{"/init"}, StopSignal: "TERM"},
	"shell": {Cmd: []string{"sh"}, StopSignal: "TERM"},
}

func lookUp(_ context.Context, image string) (registry.Program, error) {
	program, found := images[image]
	if !found {
		return registry.Program{}, errors.New("no registry")
	}
	return program, nil
}

// runAgainst runs inject with the given cluster, and returns the changed Stream.
func runAgainst(cluster Cluster, input, flags string) (*documents.Stream, Result, error) {
	c, err := config.Parse(strings.Fields("leaderexec inject --image=ours "+flags), nil)
	if err != nil {
		return nil, Result{}, err
	}
	stream := new(documents.Stream)
	if err := stream.Read(strings.NewReader(input)); err != nil {
		return nil, Result{}, err
	}
	result, err := Run(context.Background(), stream, Request{
		Injection: c.Injection,
		Flags:     c.RunFlags(),
		Namespace: c.Namespace,
		LookUp:    lookUp,
		Cluster:   cluster,
	})
	return stream, result, err
}

// run runs inject without a cluster, and returns its output.
func run(input, flags string) (string, Result, error) {
	stream, result, err := runAgainst(nil, input, "--assume-wrapped "+flags)
	if err != nil {
		return "", result, err
	}
	output, err := stream.Bytes()
	return string(output), result, err
}

func mustRun(t *testing.T, input, flags string) string {
	t.Helper()
	output, _, err := run(input, flags)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func objects(text string) (roots []*documents.Node) {
	stream := new(documents.Stream)
	_ = stream.Read(strings.NewReader(text))
	for _, o := range stream.Objects() {
		roots = append(roots, o.Root)
	}
	return roots
}

// flat returns each object on one line, without the record or single quotes.
func flat(text string) string {
	var out strings.Builder
	for _, root := range objects(text) {
		documents.Delete(root, annotationPath(recordAnnotation))
		line := strings.Join(strings.Fields(string(mustEncode(documents.Inline(root)))), " ")
		out.WriteString(strings.ReplaceAll(line, "'", "") + "\n")
	}
	return out.String()
}

// expectText checks that got contains want. If want starts with "!", got must lack the rest of it.
func expectText(t *testing.T, got, want string) {
	t.Helper()
	text, mustBeAbsent := strings.CutPrefix(want, "!")
	if strings.Contains(got, text) == mustBeAbsent {
		t.Errorf("want %s in\n%s", want, got)
	}
}
