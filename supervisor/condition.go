package supervisor

// A condition is what the checks say about a job. Only the Term's goroutine uses it.
type condition struct {
	unhealthy, unready bool
	// changed, if there is one, closes when either changes.
	changed chan struct{}
}

// fit reports whether the job may get traffic, and earn proof.
func (c *condition) fit() bool { return !c.unhealthy && !c.unready }

func (t *Term) setHealthy(healthy bool) { t.setCondition(&t.condition.unhealthy, !healthy) }
func (t *Term) setReady(ready bool)     { t.setCondition(&t.condition.unready, !ready) }

func (t *Term) setCondition(field *bool, value bool) {
	t.call(func() {
		if *field == value {
			return
		}
		*field = value
		if t.condition.changed != nil {
			close(t.condition.changed)
			t.condition.changed = nil
		}
		t.herald.conditionChanged(t)
	})
}

// observeCondition returns a copy, whose channel closes when it is out of date.
func (t *Term) observeCondition() (c condition) {
	t.call(func() {
		if t.condition.changed == nil {
			t.condition.changed = make(chan struct{})
		}
		c = t.condition
	})
	return c
}
