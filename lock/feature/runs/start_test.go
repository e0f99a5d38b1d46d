package runs

import (
	"fmt"
	"testing"
	"time"
)

func TestAThousandKeysStaySettled(t *testing.T) {
	l := newLease()
	const keys = maxListedKeys + maxKeyHashes + 1
	// Most of the keys are stored directly, because a thousand terms would be slow.
	const prefilled = maxKeyHashes - 5
	keysAnnotation.Amend(l.Annotations, func(list *editableList) {
		for i := range prefilled {
			list.Earlier = list.Earlier.with(fmt.Sprint("v", i))
		}
	})
	for i := prefilled; i < keys; i++ {
		l.run(Once(fmt.Sprint("v", i), Runner{}), succeeded)
	}
	newest := fmt.Sprint("v", keys-1)
	for key, want := range map[string]bool{"v0": false, "v1": true, "v500": true, newest: true, "new": false} {
		if got := l.isSettled(key); got != want {
			t.Errorf("%s is settled: %v", key, got)
		}
	}
	if size := len(keysAnnotation.Text(l.Annotations)); size > 11<<10 {
		t.Errorf("the annotation takes %d bytes", size)
	}
}

func TestAFailedKeyOutlastsNewerSuccesses(t *testing.T) {
	l := newLease()
	l.run(Once("broken", Runner{}), failed)
	for i := range 3 * maxListedKeys {
		l.run(Once(fmt.Sprint("v", i), Runner{}), succeeded)
	}
	keys := Keys(l.Record)
	if len(keys) != maxListedKeys || keys[0].Key != "broken" || !l.isSettled("v0") {
		t.Errorf("the list is %v", keys)
	}
}

func TestTheLastSuccessOutlastsItsPeriod(t *testing.T) {
	l := newLease()
	l.run(hourlyAt(0), succeeded)
	for i := range maxListedPeriods {
		l.run(hourlyAt(time.Duration(i+1)*time.Hour), failed)
	}
	if periods := Periods(l.Record); len(periods) != maxListedPeriods || periods[0].Key == PeriodKey(noon) {
		t.Errorf("the list is %v", periods)
	}
	if ofPeriod, _ := LastSuccess(l.Record); ofPeriod != noon.Unix() {
		t.Errorf("the last success is at %d", ofPeriod)
	}
}
