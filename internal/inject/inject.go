package inject

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

// A Request has the user's options, and the ways in which inject may reach the outside world.
type Request struct {
	config.Injection
	// Flags are the user's flags for the leaderexec that will run in the pod.
	Flags []string
	// Namespace is the value of --namespace, which may be empty.
	Namespace string
	// LookUp reads an image's configuration from its registry.
	LookUp  func(ctx context.Context, image string) (registry.Program, error)
	Cluster Cluster
}

// A Result describes what [Run] has done to the Stream.
type Result struct {
	// Changes and Warnings are messages for the user.
	Changes  []string
	Warnings []string

	targets []*documents.Object
	// copiedImagePaths has the path of the container's image, for each target whose ENTRYPOINT has been copied.
	copiedImagePaths map[*documents.Object]documents.Path
}

// An injection is the state of [Run] for one workload.
type injection struct {
	request Request
	result  *Result
	stream  *documents.Stream
	// prefix names the workload in each message, if there are several. firstChange is the index of the first.
	prefix      string
	firstChange int

	// target is the workload's manifest, which the steps edit. The embedded workload is what that
	// said before the first step.
	target *documents.Object
	*workload
	// ownImage is leaderexec's image: --image, or else that of the earlier injection.
	ownImage string
	// earlierImage is that of the earlier injection, or "".
	earlierImage string

	// earlier is the record of the injection that has been undone, or zero if there was none.
	earlier record
	// record describes this injection.
	record record

	// earlierUserFlags are the flags that the user gave to the earlier injection.
	earlierUserFlags flags
	// userFlags are those, updated by Request.Flags. chosenFlags are the ones that the steps add.
	userFlags   flags
	chosenFlags flags
	// userConfig is parsed from userFlags alone. finalConfig is parsed from all the flags, and is
	// nil until writeCommand has run.
	userConfig  *config.Config
	finalConfig *config.Config

	// podFields lists the environment variables that the container needs.
	podFields []podField
	routing   routing
	// listenPort is that of --listen, or 0 if the kubelet does not probe leaderexec.
	listenPort int
}

// Run wraps the chosen workloads in the Stream, or with --remove unwraps them. After an error the Stream is
// partly changed, and must not be used.
func Run(ctx context.Context, stream *documents.Stream, request Request) (Result, error) {
	targets, err := selectWorkloads(stream, request)
	if err != nil {
		return Result{}, err
	}
	result := &Result{copiedImagePaths: map[*documents.Object]documents.Path{}, targets: targets}
	var done []*injection
	for _, target := range targets {
		in := &injection{
			request:  requestFor(target, targets, request),
			result:   result,
			stream:   stream,
			target:   target,
			ownImage: request.Image,
		}
		if len(targets) > 1 {
			in.prefix = target.String() + ": "
		}
		if err := in.runAfter(ctx, done); err != nil {
			return Result{}, fmt.Errorf("%s: %w", target, err)
		}
		done = append(done, in)
	}

	for _, in := range done {
		in.markDeletions(ctx)
	}
	removeServerFields(stream)
	if !slices.ContainsFunc(stream.Objects(), (*documents.Object).Changed) {
		result.Changes = nil
		for _, target := range targets {
			result.Changes = append(result.Changes, fmt.Sprintf("%s needs no change", target))
		}
	}
	return *result, nil
}

// runAfter takes the injections of the same Run that have come before this one.
func (in *injection) runAfter(ctx context.Context, others []*injection) error {
	in.firstChange = len(in.result.Changes)
	if err := in.undoEarlier(); err != nil {
		return err
	}
	if in.request.Remove {
		return in.finishRemoval(ctx)
	}
	if err := in.wrap(ctx); err != nil {
		return err
	}
	return in.checkAgainst(others)
}

// wrap runs the steps. Their order also determines that of the flags, variables and objects in the
// output, so a change of order would start a rollout of every wrapped workload.
func (in *injection) wrap(ctx context.Context) error {
	steps := []func(context.Context) error{
		// Read and check the input.
		in.loadWorkload,
		in.checkOwnImage,
		in.startRecord,
		in.checkWrappable,
		in.checkNoArgoRollout,
		in.mergeUserFlags,
		in.checkOwnElection,

		// Choose the flags. Most of these steps depend on the routing.
		in.carryOverProgram,
		in.routeServices,
		in.configureRollout,
		in.carryOverProbes,
		in.carryOverStopping,
		in.addOwnProbes,
		in.addStandbys,
		in.addEvents,

		// The flags and podFields are complete.
		in.installBinary,
		in.writeCommand,

		// These steps need finalConfig.
		in.grantPermissions,
		in.allowPeerTraffic,
		in.excludePeersFromMesh,
		in.checkSafeToScale,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, o := range in.removedObjects() {
		in.warn("%s is no longer needed, and kubectl apply will not delete it", o)
	}
	return in.saveRecord()
}

// report tells the user about a change.
func (in *injection) report(format string, args ...any) {
	in.result.Changes = append(in.result.Changes, in.message(format, args...))
}

func (in *injection) warn(format string, args ...any) {
	in.result.Warnings = append(in.result.Warnings, in.message(format, args...))
}

func (in *injection) message(format string, args ...any) string {
	return in.prefix + strings.TrimPrefix(fmt.Sprintf(format, args...), in.prefix)
}
