package storetest

import "leaderexec/lock/lease"

// WithNewTerm returns r as a candidate would write it to begin a term of the given duration.
func WithNewTerm(r lease.Record, nonce string, seconds int32) lease.Record {
	r = lease.Editable(r)
	now := r.Spec.Acquired + 10
	r.Spec = lease.Spec{
		Holder:      "a",
		Seconds:     seconds,
		Acquired:    now,
		Renewed:     now,
		Transitions: r.Spec.Transitions + 1,
	}
	lease.TermAnnotation.Write(r.Annotations, lease.NewTermInfo(nonce, r.Spec, lease.About{}))
	return r
}

// renewed returns r as its holder would write it to renew it.
func renewed(r lease.Record) lease.Record {
	r.Spec.Renewed++
	return r
}
