package lease

// NoteFormat is [FirstFormat] as an untyped constant.
const NoteFormat = 1

// ReadNote is [Annotation.Read].
func ReadNote[T any](notes Notes, name NoteName) T { return Annotation[T]{Name: name}.Read(notes) }

// WriteNote is [Annotation.Write].
func WriteNote[T any](notes Notes, name NoteName, note T) {
	Annotation[T]{Name: name}.Write(notes, note)
}

// AmendNote is [Annotation.Amend].
func AmendNote[T any](notes Notes, name NoteName, change func(*T)) {
	Annotation[T]{Name: name}.Amend(notes, change)
}

// The names of the annotations that the election reads.
const (
	TermNoteName   NoteName = "term"
	PeersNoteName  NoteName = "peers"
	OffersNoteName NoteName = "offers"
)
