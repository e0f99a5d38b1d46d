package status

import (
	"errors"
	"fmt"
	"time"
)

// SucceededWithin returns nil if the job's last success is no older than limit. Otherwise the
// error says in one line when the job last succeeded, and how its last term ended.
func (l Lease) SucceededWithin(limit time.Duration) error {
	problem := l.successProblem(limit)
	if problem == "" {
		return nil
	}
	if len(l.History) > 0 {
		problem += fmt.Sprintf("; its last term ended %s: %s", ago(l.History[0].End), l.lastOutcome())
	}
	return errors.New(problem)
}

// successProblem says why the last success does not satisfy limit. It returns "" if it does.
func (l Lease) successProblem(limit time.Duration) string {
	if l.LastSuccess.IsZero() {
		return l.Name + " has never succeeded"
	}
	since := time.Since(l.LastSuccess).Truncate(time.Second) // The Lease stores whole seconds.
	if since.Abs() <= limit {
		return ""
	}
	problem := fmt.Sprintf("%s, not within %v", l.DescribeLastSuccess(), limit)
	if since < 0 {
		problem += "; check the clocks"
	}
	return problem
}

// DescribeLastSuccess returns a sentence that says when the job last succeeded.
func (l Lease) DescribeLastSuccess() string {
	return l.Name + " last succeeded " + ago(l.LastSuccess)
}
