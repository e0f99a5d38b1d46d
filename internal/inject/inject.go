package inject

import (
	"context"
	"fmt"
	"slices"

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

	target *documents.Object
	// copiedImagePath is the path of the container's image, if its ENTRYPOINT has been copied.
	copiedImagePath documents.Path
}

// An injection is the state of one call of [Run].
type injection struct {
	request Request
	result  Result
	stream  *documents.Stream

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
}

// Run wraps the workload in the Stream, or with --remove unwraps it. After an error the Stream is
// partly changed, and must not be used.
func Run(ctx context.Context, stream *documents.Stream, request Request) (Result, error) {
	target, err := selectWorkload(stream, request)
	if err != nil {
		return Result{}, err
	}
	in := &injection{
		request:  request,
		result:   Result{target: target},
		stream:   stream,
		target:   target,
		ownImage: request.Image,
	}
	if err := in.run(ctx); err != nil {
		return Result{}, fmt.Errorf("%s: %w", target, err)
	}
	in.prepareForApply(ctx)
	if !slices.ContainsFunc(stream.Objects(), (*documents.Object).Changed) {
		in.result.Changes = []string{fmt.Sprintf("%s needs no change", target)}
	}
	return in.result, nil
}

func (in *injection) run(ctx context.Context) error {
	if err := in.undoEarlier(); err != nil {
		return err
	}
	if in.request.Remove {
		return in.finishRemoval(ctx)
	}
	return in.wrap(ctx)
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
	in.result.Changes = append(in.result.Changes, fmt.Sprintf(format, args...))
}

func (in *injection) warn(format string, args ...any) {
	in.result.Warnings = append(in.result.Warnings, fmt.Sprintf(format, args...))
}
