package pacing

import (
	"time"

	"leaderexec/lock/lease"
)

// Any write by a waiter can make the holder's next renewal conflict, and a holder on a slow
// link has time for only a few renewals before its deadline. So a waiter writes only shortly
// after a renewal, when the next one is not on its way yet.
//
// A waiter that saw the renewal through its watch knows its age by its own clock. One that
// only read it has to trust wall clocks. To limit the harm of a wrong clock, a holder marks the
// Lease if its link is slow, and then only one such waiter may write after each renewal.

var slowLinkAnnotation = lease.Annotation[slowLink]{Name: "waiters"}

type slowLink struct {
	Format lease.Format `json:"v"`
	Slow   bool         `json:"slow,omitempty"`
	// WroteAfter is the renewal time that the spec had when a waiter last wrote.
	WroteAfter lease.Stamp `json:"wroteAfter,omitempty"`
}

// A Renewal is what a waiter knows about the holder's last write.
type Renewal struct {
	Record lease.Record
	// Tenure is the time within which the holder renews.
	Tenure time.Duration
	// Age is how long ago the waiter first saw the renewal.
	Age time.Duration
	// Watched is set if a watch reported the renewal as it happened.
	Watched bool
	// ReplacedAnother is set if the waiter had seen an earlier spec.
	ReplacedAnother bool
}

// WaiterMayWrite reports whether a write to a held Lease is unlikely to defeat a renewal.
func (p *Pace) WaiterMayWrite(last Renewal, wall time.Time) bool {
	window := p.writeWindow(last.Tenure)
	// The write has to arrive within the window, so the waiter's own delay counts against it.
	if last.Age > max(window-p.RoundTrip, window/8) {
		return false
	}
	if last.Watched {
		return true
	}
	renewed := last.Record.Spec.Renewed
	if !last.ReplacedAnother && wall.Sub(renewed.Time()).Abs() > window {
		return false
	}
	link := slowLinkAnnotation.Read(last.Record.Annotations)
	return !link.Slow || link.WroteAfter != renewed
}

// writeWindow estimates the holder's time between renewals, with a little to spare.
func (p *Pace) writeWindow(tenure time.Duration) time.Duration {
	window := tenure / 7 // A little more than the default retry period.
	if tenure == p.timing.Lease {
		// The holder has our lease duration, so it probably has our retry period too.
		window = min(window, p.timing.Retry+p.timing.Retry/8)
	}
	return window
}

// MarkHolderWrite records in a holder's write whether its link is slow.
func (p *Pace) MarkHolderWrite(r lease.Record) {
	if p.RoundTrip > p.timing.Retry/8 {
		slowLinkAnnotation.Write(r.Annotations, slowLink{Slow: true})
	} else {
		slowLinkAnnotation.Delete(r.Annotations)
	}
}

// MarkWaiterWrite records in a waiter's write that it has used the chance after this renewal.
func MarkWaiterWrite(r lease.Record) {
	if slowLinkAnnotation.Read(r.Annotations).Slow {
		slowLinkAnnotation.Write(r.Annotations, slowLink{Slow: true, WroteAfter: r.Spec.Renewed})
	}
}
