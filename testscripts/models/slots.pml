/*
 * "A pool and its slots" in docs/contributing/protocol.md.
 *
 * A plain run acquires the pool, and a slot's candidate acquires a slot. Each then reads the other
 * side. Both run any number of terms, and each has its own Lease to itself: expiry.pml has the rivals.
 */
#include "common.pml"

#define DURATION 3
#define KILL (DURATION - MARGIN)

#define POOL 0
#define SLOT 1
#define OTHER (1 - me)

mtype = { idle, acquired, running };  /* a candidate */
mtype = { none, claim, release, stored }; /* a write */

bool held[2];
bool declared; /* on the pool */

mtype phase[2] = idle;
byte killIn[2];
mtype write[2] = none; /* Of the writes against one version at most one is stored, so one is enough. */
byte writeAge[2];

/* What each side knows about the other. */
bool hasSpec[2];
byte wait[2];
bool foundFree[2];
bool plainKnowsSlots;

bool pruning; /* prune has checked the pool, and sent its deletion. */

inline forgetWrite(side) {
	write[side] = none;
	writeAge[side] = 0
}

/* Every write is a compare-and-swap, so a new version defeats all writes that are in flight. */
inline newVersion(side) {
	if
	:: write[side] == claim || write[side] == release -> forgetWrite(side)
	:: else
	fi;
	pruning = pruning && !(side == POOL && RULE(prune_compare_and_swap))
}

inline storeSpec(side, isHeld) {
	held[side] = isHeld;
	hasSpec[1 - side] = false;
	newVersion(side)
}

inline endAttempt(side) {
	phase[side] = idle;
	killIn[side] = 0;
	foundFree[side] = false;
	forgetWrite(side)
}

#define HAS_EXPIRED (hasSpec[me] && wait[me] == 0)
#define MUST_READ (me == SLOT -> RULE(slot_reads_pool) && !LIMIT(slot_may_not_read_pool) : \
	plainKnowsSlots && RULE(plain_run_reads_slots))

/* Side 0 is the plain run on the pool, and side 1 is the slot. */
proctype candidate(bit me) {
	do
	:: d_step {
		write[me] != stored && (phase[me] == idle || held[me]) ->
		printf("side %d sends an acquisition or a renewal\n", me);
		write[me] = claim;
		writeAge[me] = 0
	}
	:: d_step {
		write[me] == claim ->
		printf("side %d's write is stored\n", me);
		write[me] = stored;
		storeSpec(me, true);
		plainKnowsSlots = (me == POOL && phase[me] == idle -> declared : plainKnowsSlots)
	}
	:: d_step { /* Once a deadline has passed, the other side may have found this Lease expired. */
		write[me] == stored && !(phase[me] == acquired && killIn[me] == 0 && RULE(release_after_lapse)) ->
		printf("side %d sees its write stored\n", me);
		killIn[me] = MINUS(KILL, writeAge[me]);
		phase[me] = (phase[me] == idle -> acquired : phase[me]);
		forgetWrite(me)
	}
	:: d_step { /* The reply may take any time, since the job starts in a later step. */
		phase[me] != running ->
		printf("side %d reads the other side\n", me);
		wait[me] = (hasSpec[me] -> wait[me] : (held[OTHER] -> DURATION : 0));
		hasSpec[me] = held[OTHER];
		foundFree[me] =
			(phase[me] == acquired || !RULE(read_after_acquiring)) &&
			(wait[me] == 0 || !RULE(give_way_until_expiry)) &&
			(me == POOL || declared || !RULE(slot_needs_declaration))
	}
	:: d_step {
		phase[me] == acquired && killIn[me] > 0 && (foundFree[me] || !MUST_READ) ->
		printf("side %d starts its job\n", me);
		REACHED(slot_runs, me == SLOT);
		REACHED(plain_run_after_slot_expired, me == POOL && held[SLOT] && plainKnowsSlots);
		REACHED(slot_after_plain_run_expired, me == SLOT && held[POOL]);
		phase[me] = running;
		foundFree[me] = false
	}
	:: d_step {
		phase[me] != idle ->
		printf("side %d gives way or ends its job, and sends a release\n", me);
		REACHED(both_acquire, phase[me] == acquired && phase[OTHER] == acquired);
		endAttempt(me);
		write[me] = release
	}
	:: d_step {
		write[me] == release ->
		printf("side %d's release is stored\n", me);
		storeSpec(me, false)
	}
	:: d_step { /* A candidate that lacks the permission skips this. */
		phase[me] != running && HAS_EXPIRED ->
		printf("side %d frees the other side's expired Lease\n", me);
		storeSpec(OTHER, false)
	}
	:: d_step {
		me == SLOT && !declared ->
		printf("side 1 declares its slots on the pool\n");
		declared = true;
		newVersion(POOL)
	}
	od
}

/* A deleted pool is a free one with no declaration, as a newcomer sees it. */
proctype person() {
	do
	:: d_step {
		!pruning && !held[POOL] && !held[SLOT] && (!declared || !RULE(prune_keeps_declarations)) ->
		printf("prune finds the pool and the slot idle, and sends a deletion\n");
		pruning = true
	}
	:: d_step {
		pruning && !held[POOL] ->
		printf("prune's deletion of the pool is stored\n");
		REACHED(pool_pruned, true);
		declared = false;
		pruning = false;
		newVersion(POOL)
	}
	:: d_step {
		declared && !held[POOL] && (phase[SLOT] == idle || LIMIT(pool_deleted_under_slot)) ->
		printf("someone deletes the pool by hand\n");
		declared = false;
		newVersion(POOL)
	}
	od
}

inline tick(side) {
	COUNT_DOWN(killIn[side]);
	/* A read from before the expiry could have missed a renewal. */
	foundFree[side] = foundFree[side] || wait[side] == 1 && phase[side] == acquired && !RULE(read_after_expiry);
	COUNT_DOWN(wait[side]);
	writeAge[side] = (write[side] == claim || write[side] == stored -> MIN(writeAge[side] + 1, KILL) : 0);
	if
	:: phase[side] == running && killIn[side] == 0 ->
		printf("side %d's job is killed at its deadline\n", side);
		endAttempt(side)
	:: else
	fi
}

proctype clocks() {
	do
	:: d_step {
		printf("-- a tick\n");
		tick(POOL);
		tick(SLOT)
	}
	:: d_step {
		!drifted ->
		printf("-- a tick that side 0 misses\n");
		drifted = true;
		tick(SLOT)
	}
	:: d_step {
		!drifted ->
		printf("-- a tick that side 1 misses\n");
		drifted = true;
		tick(POOL)
	}
	od
}

init {
	atomic {
		chooseSearch();
		run candidate(POOL);
		run candidate(SLOT);
		run person();
		run clocks()
	}
	neverTwo((phase[POOL] == running) + (phase[SLOT] == running))
}
