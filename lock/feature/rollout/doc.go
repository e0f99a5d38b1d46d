// Package rollout implements --revision: a new release must prove that it works before its pods
// count as ready. A standby does not run its program, so otherwise a release that crashes would look
// ready, and Kubernetes would replace every good pod with it.
//
// A revision is one release. One annotation on the Lease remembers which revisions are proven and
// which have failed. A new revision goes through these steps:
//
//  1. One of its standbys asks the holder to yield, and goes to the front of the queue (waiting.go).
//  2. The term that it gets is a trial (trial.go). If the job has checks, it must pass them before a
//     deadline (deadline.go).
//  3. Once the job has worked for --prove-after, the supervisor calls [Revision.Prove]. The proof is
//     written to the Lease, and the revision's other pods become ready (unready.go).
//  4. If the term ends before that, the trial has failed (recorder.go), unless a signal ended it, or
//     a step-down while its checks were passing. The revision asks again after a penalty that doubles
//     each time. It stops asking after [MaxTrials] failures, or after one if its job never passed its
//     checks. It then leads only if nobody else wants the Lease.
//  5. A proof is on probation for ten minutes. If the revision fails in that time, while a standby of
//     another proven revision is waiting, the proof is revoked (recorder.go).
//
// None of this affects safety: it only decides who leads, and which pods are ready.
//
// Read annotation.go first, then revision.go, and then the files in the order above.
// docs/reference/rollouts.md describes the same rules for users.
package rollout
