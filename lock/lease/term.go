package lease

import (
	"hash/crc32"
	"strings"
	"time"
)

// TermAnnotation describes the last term that leaderexec had on the Lease.
var TermAnnotation = Annotation[TermInfo]{Name: "term"}

// The formats of [TermAnnotation].
const (
	// ExtendedFormat adds Guarded and Hold.
	ExtendedFormat = 2
	// rideOutFormat adds Short.
	rideOutFormat = 3
	// growingFormat adds Grows.
	growingFormat = 4
)

// A TermInfo ties a Lease's spec to one acquisition by leaderexec.
type TermInfo struct {
	Format int `json:"v"`
	// Nonce is unique to the acquisition. It starts with the candidate's ID and a dot.
	Nonce string `json:"nonce"`
	// Seconds is the duration that the holder states in the spec.
	Seconds int32 `json:"duration"`
	// Short is the usual duration of a holder that rides out outages, and so states a long one.
	Short int32 `json:"short,omitempty"`
	// Grows is set if later writes of this term may state a longer duration, up to [Record.Longest].
	Grows bool `json:"grows,omitempty"`
	// RetryMillis is the holder's time between renewals, if that is not the default.
	RetryMillis int64 `json:"retryMillis,omitempty"`
	// Transitions and Acquired are copies from the spec, and HolderSum is a checksum of its
	// holder. They show whether someone else has replaced the spec since.
	Transitions int32  `json:"transitions"`
	Acquired    Stamp  `json:"acquired"`
	HolderSum   uint32 `json:"holderSum"`
	// Closed is set once the term's outcome has been recorded in the other annotations.
	Closed bool `json:"closed,omitempty"`
	// Released is set once the term's job is known to be gone.
	Released bool   `json:"released,omitempty"`
	Priority string `json:"priority,omitempty"`
	// Once is set if the term runs a key, a period or a trigger, and so cannot be preempted.
	Once bool `json:"once,omitempty"`
	// Service is set if the job should always be running, so that a Lease left free is a problem.
	Service bool `json:"service,omitempty"`
	// Guarded is set once the term's guard has renewed the Lease.
	Guarded bool `json:"guarded,omitempty"`
	// Hold is set if the release left the holder's name in the spec; see [MakeHold].
	Hold bool `json:"reserved,omitempty"`
	About
}

// About tells people who holds a Lease, and why.
type About struct {
	Message string `json:"message,omitempty"`
	User    string `json:"user,omitempty"`
	Host    string `json:"host,omitempty"`
}

// Signature returns " by USER@HOST: MESSAGE", without the parts that are unknown.
func (a About) Signature() (text string) {
	if a.Host != "" {
		text = " by " + a.User + "@" + a.Host
	}
	if a.Message != "" {
		text += ": " + a.Message
	}
	return text
}

// NewTermInfo describes the acquisition that writes the given spec.
func NewTermInfo(nonce string, spec Spec, about About) TermInfo {
	return TermInfo{
		Format:      int(FirstFormat),
		Nonce:       nonce,
		Seconds:     spec.Seconds,
		Transitions: spec.Transitions,
		Acquired:    spec.Acquired,
		HolderSum:   holderChecksum(spec.Holder),
		About:       about,
	}
}

func holderChecksum(holder string) uint32 { return crc32.ChecksumIEEE([]byte(holder)) }

// Term returns the last leaderexec term, and whether it is the current holder's.
// It may not be, because other electors keep our annotations when they take over.
func (r Record) Term() (term TermInfo, current bool) {
	term = TermAnnotation.Read(r.Annotations)
	return term, term.Describes(r.Spec)
}

// RideOut marks the term of a holder that rides out outages.
func (t *TermInfo) RideOut(timing Timing) {
	t.Format = rideOutFormat
	t.Short = int32(timing.Lease / time.Second)
	if timing.Grows {
		t.Format = growingFormat
		t.Grows = true
	}
}

// ShortDuration returns the holder's --lease-duration, whether or not it states a longer one.
func (t TermInfo) ShortDuration() time.Duration {
	if t.Short > 0 {
		return time.Duration(t.Short) * time.Second
	}
	return time.Duration(t.Seconds) * time.Second
}

// SetRetryPeriod records the holder's time between renewals.
func (t *TermInfo) SetRetryPeriod(timing Timing) {
	if timing.Retry != TimingFor(timing.Lease).Retry {
		t.RetryMillis = timing.Retry.Milliseconds()
	}
}

// RetryPeriod returns the holder's time between renewals. Releases up to 0.3.0 do not record it, so
// for them it is the default.
func (t TermInfo) RetryPeriod() time.Duration {
	short := t.ShortDuration()
	if t.RetryMillis > 0 && t.RetryMillis < short.Milliseconds() {
		return time.Duration(t.RetryMillis) * time.Millisecond
	}
	return TimingFor(short).Retry
}

// HasHolder reports whether the term was acquired under the given identity.
func (t TermInfo) HasHolder(identity string) bool { return t.HolderSum == holderChecksum(identity) }

// Shorten converts a tenure to the time within which a live holder renews. The two differ
// only for a holder that rides out outages.
func (t TermInfo) Shorten(tenure time.Duration, spec Spec) time.Duration {
	if t.Short > 0 && t.Describes(spec) {
		return min(tenure, t.ShortDuration())
	}
	return tenure
}

// Open reports whether there is a term that has not been released.
func (t TermInfo) Open() bool { return t.Nonce != "" && !t.Released }

// Describes reports whether the term is open, and spec still names its holder.
func (t TermInfo) Describes(spec Spec) bool { return t.Open() && t.matches(spec) }

func (t TermInfo) matches(spec Spec) bool {
	return spec.Holder != "" &&
		t.Transitions == spec.Transitions &&
		t.Acquired == spec.Acquired &&
		t.HolderSum == holderChecksum(spec.Holder)
}

// Blanked reports whether someone has removed this term's holder from spec without naming another.
func (t TermInfo) Blanked(spec Spec) bool {
	return t.Open() && spec.Holder == "" && spec.Transitions == t.Transitions
}

// BelongsTo reports whether the candidate with the given ID acquired this term.
func (t TermInfo) BelongsTo(candidate string) bool {
	rest, found := strings.CutPrefix(t.Nonce, candidate)
	return found && strings.HasPrefix(rest, ".")
}

// Vacate frees the spec. The stores leave the holder out, because Java clients wait for an
// empty one to expire. The duration is one second, for clients that wait in any case.
func Vacate(r *Record, now time.Time) {
	r.Spec.Holder = ""
	r.Spec.Seconds = 1
	r.Spec.Renewed = StampOf(now)
}

// MakeHold rewrites the spec of a released term, so that other electors continue to see a
// holder for the given time.
func MakeHold(r *Record, length time.Duration, now time.Time) {
	r.Spec.Seconds = int32((length + time.Second - 1) / time.Second)
	r.Spec.Acquired = StampOf(now)
	// A live holder never renews before it acquires. So editing the annotation alone cannot
	// make a running job's Lease look like a hold.
	r.Spec.Renewed = r.Spec.Acquired - 1
	TermAnnotation.Amend(r.Annotations, func(term *TermInfo) {
		term.Format = max(term.Format, ExtendedFormat)
		term.Hold = true
		term.Seconds = r.Spec.Seconds
		term.Acquired = r.Spec.Acquired
	})
}

// IsHold reports whether spec is exactly what [MakeHold] wrote with this term. A hold has no job.
func (t TermInfo) IsHold(spec Spec) bool {
	return t.Released && t.Hold && spec.hasHoldMark() && t.Seconds == spec.Seconds && t.matches(spec)
}

func (s Spec) hasHoldMark() bool { return s.Renewed == s.Acquired-1 }
