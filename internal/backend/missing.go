package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"leaderexec/lock/lease"
)

// This file explains why a Lease that the user has named does not exist.

const (
	// hintTimeout limits a request whose only purpose is to improve a message.
	hintTimeout = 5 * time.Second
	// maxSuggestions limits the Leases that one message suggests.
	maxSuggestions = 3
)

// ExplainMissingNamespace returns a message if the namespace itself, or its directory, is known not
// to exist. Otherwise it returns "".
func (b Backend) ExplainMissingNamespace() string { return b.driver.explainMissingNamespace() }

// ExplainMissingLease returns a message that says what to check when the named Lease does not exist.
func (b Backend) ExplainMissingLease(name string) string {
	if explanation := b.ExplainMissingNamespace(); explanation != "" {
		return explanation
	}
	return fmt.Sprintf("there is no Lease %q in namespace %q of %s; check the name and --namespace",
		name, b.Namespace, b.Server)
}

// SuggestSimilarLease is for a name that has no Lease. If other Leases' names start or end with it,
// as those of a crontab's jobs do, it returns an error that suggests them. Otherwise it returns nil.
func (b Backend) SuggestSimilarLease(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), hintTimeout)
	defer cancel()
	var similar []string
	// Many users have no permission to list Leases. They just get no suggestion.
	_ = b.Store.List(ctx, func(r lease.Record) {
		if strings.HasPrefix(r.Name, name+"-") || strings.HasSuffix(r.Name, "-"+name) {
			similar = append(similar, r.Name)
		}
	})
	if len(similar) == 0 {
		return nil
	}
	similar = similar[:min(len(similar), maxSuggestions)]
	return fmt.Errorf("there is no Lease %q; name one that exists, such as %s", name, strings.Join(similar, " or "))
}

// MissingLeaseError returns the most helpful error for a name that has no Lease. It is never nil.
func (b Backend) MissingLeaseError(name string) error {
	if err := b.SuggestSimilarLease(name); err != nil {
		return err
	}
	return errors.New(b.ExplainMissingLease(name))
}

// WarnOfMissingLease logs that error as a warning. It is for commands that succeed without a Lease,
// where a mistyped name or namespace would otherwise look like success.
func (b Backend) WarnOfMissingLease(name string) {
	b.log.Warn().Msg(b.MissingLeaseError(name).Error())
}
