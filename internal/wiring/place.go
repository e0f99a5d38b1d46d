package wiring

import "leaderexec/internal/backend"

// Place is another name for [backend.Backend]. Prefer NeedsLogin and OwnAddress to the two methods
// below, and do not select the embedded field, so that this type can be replaced mechanically.
type Place struct{ backend.Backend }

func (p Place) needsLogin() bool { return p.NeedsLogin() }

func (p Place) ownAddress() string { return p.OwnAddress() }
