/*
 * Steps 17 to 20 of docs/contributing/protocol.md: a failover of PostgreSQL.
 *
 * A acquires a Lease on the old primary, and its duration grows. The replica lags by any number of
 * writes, and may be promoted at any moment. The old primary then still answers and shows new writes,
 * but acknowledges none. B waits for the same Lease, or for the pool if A's Lease is a slot.
 */
#include "common.pml"

#define FIRST 3 /* the duration of a young term */
#define LONGEST 5
#define KILL(duration) ((duration) - MARGIN)

#define OLD 0
#define NEW 1

mtype = { missing, free, ofA, ofB };
mtype = { waiting, leading, lost };

typedef Database {
	mtype lease = missing;
	byte duration;
	bool hasLongest;  /* the annotation leaderexec/longest */
	bool declared;    /* The pool declares A's slot. */
	/* A version is only ever compared with the stored one, so the model keeps just the results. */
	bool hasLatest;   /* This is A's last confirmed write, or a later one. */
	bool hasPending;  /* This is the write that A has not confirmed yet. */
	bool seenByB
}
Database db[2];
bool inSync = true;
bool promoted;

bool isSlot;
byte bOwnDuration;

bit aServer = OLD;
mtype phase = waiting;
byte killIn;
byte stating = FIRST;
bool inFlight; /* Of A's writes against one version at most one is stored, so one is enough. */
byte writeAge, writeDuration;

bit bServer = OLD;
byte bWait;
bool bIsAcquiring;
bit bEpoch; /* in which the acquisition was decided */
bool bHoldsOnNew;
byte rivalJobs;

#define ACKNOWLEDGES(server) (server == NEW || !promoted || LIMIT(two_primaries_commit))
#define AWAITS_WRITE (inFlight || db[OLD].hasPending || db[NEW].hasPending)

inline copy(to, from) {
	db[to].lease = db[from].lease;
	db[to].duration = db[from].duration;
	db[to].hasLongest = db[from].hasLongest;
	db[to].declared = db[from].declared;
	db[to].hasLatest = db[from].hasLatest;
	db[to].hasPending = db[from].hasPending;
	db[to].seenByB = db[from].seenByB;
	inSync = true
}

inline store(server, holder) {
	db[server].lease = holder;
	db[server].hasPending = false;
	db[server].seenByB = false;
	inSync = false
}

inline forgetWrite() {
	inFlight = false;
	db[OLD].hasPending = false;
	db[NEW].hasPending = false;
	writeAge = 0;
	writeDuration = 0
}

inline send() {
	forgetWrite();
	inFlight = true;
	writeDuration = stating
}

#define ROW db[aServer]
#define IS_ROLLED_BACK (phase != waiting && ROW.lease != ofB && !ROW.hasLatest)
#define MAY_PUT_BACK (!isSlot || !RULE(step20_never_for_a_slot))

proctype holder() {
	do
	:: d_step {
		phase == waiting && aServer == OLD && !promoted && (ROW.lease == free || ROW.lease == missing) &&
		(ROW.declared || !isSlot) && rivalJobs == 0 && !bIsAcquiring ->
		printf("A sends an acquisition\n");
		send()
	}
	:: d_step {
		phase == leading && ROW.lease == ofA && ROW.hasLatest && !ROW.hasPending ->
		printf("A sends a renewal that states %d to server %d\n", stating, aServer);
		send()
	}
	:: d_step { /* Step 20 */
		phase == leading && IS_ROLLED_BACK && MAY_PUT_BACK ||
		phase == lost && ROW.lease == ofB && !RULE(step20_never_over_a_rival) ->
		printf("A sends a renewal that puts its Lease back\n");
		send();
		killIn = (RULE(step20_no_deadline_moves_until_confirmed) -> killIn : KILL(stating))
	}
	:: d_step { /* Step 18 */
		phase != lost && ROW.hasPending && (ACKNOWLEDGES(aServer) || !RULE(step18_only_acknowledged_writes)) ->
		printf("A confirms its write on server %d\n", aServer);
		killIn = MINUS(KILL(writeDuration), writeAge);
		phase = (killIn > 0 -> leading : lost);
		db[OLD].hasLatest = db[OLD].hasPending;
		db[NEW].hasLatest = db[NEW].hasPending;
		forgetWrite()
	}
	:: d_step { /* Step 17. The confirmed acquisition has recorded the longest duration. */
		phase == leading && stating == FIRST ->
		printf("A will state %d\n", LONGEST);
		stating = LONGEST
	}
	:: d_step {
		promoted && aServer == OLD ->
		printf("A connects to the new primary\n");
		aServer = NEW;
		inFlight = false
	}
	:: d_step {
		isSlot && !ROW.declared ->
		printf("A declares its slots on server %d\n", aServer);
		ROW.declared = true;
		inSync = false
	}
	:: d_step {
		phase == lost && bHoldsOnNew && aServer == NEW && ROW.lease == ofA ->
		printf("A releases the Lease, and a newcomer starts its job\n");
		store(NEW, ofB);
		rivalJobs++
	}
	od
}

#define SEEN db[bServer]
#define TENURE (SEEN.lease == ofA -> SEEN.duration : 0)

inline read() {
	bWait = (SEEN.seenByB -> bWait : MAX(bWait, TENURE));
	db[OLD].seenByB = (bServer == OLD || inSync);
	db[NEW].seenByB = (bServer == NEW || inSync);
	bIsAcquiring = false
}

proctype standby() {
	do
	:: d_step {
		rivalJobs == 0 && !SEEN.seenByB ->
		printf("B reads the Lease on server %d\n", bServer);
		read()
	}
	:: d_step { /* Step 19. A stored age only lets a later process count from an earlier one's first read. */
		rivalJobs == 0 && bServer == OLD && (promoted || !RULE(step19_count_from_promotion)) ->
		printf("B connects to server 1, and reads the Lease\n");
		bServer = NEW;
		read();
		if
		:: !LIMIT(timeline_stays_the_same) ->
			bWait = MAX(bWait, (RULE(step19_own_duration) -> bOwnDuration : 0));
			bWait = MAX(bWait, (SEEN.hasLongest && RULE(step19_recorded_longest) -> LONGEST : 0))
		:: else
		fi
	}
	:: d_step {
		rivalJobs == 0 && !isSlot && SEEN.seenByB && bWait == 0 && !bIsAcquiring && (bServer == OLD || promoted) ->
		printf("B sends an acquisition\n");
		bIsAcquiring = true;
		bEpoch = bServer
	}
	:: d_step { /* slots.pml has this step in detail. */
		rivalJobs == 0 && isSlot && ACKNOWLEDGES(bServer) && (bServer == OLD || promoted) &&
		bWait == 0 && (SEEN.seenByB || !SEEN.declared) && phase != waiting ->
		printf("B acquires the pool, finds no slot in use, and starts its job\n");
		rivalJobs++
	}
	od
}

inline storeAcquisitionOfB(server) {
	printf("B's acquisition is stored on server %d, and B starts its job\n", server);
	REACHED(takeover_after_lost_acquisition, server == NEW && db[NEW].lease != ofA && phase == lost);
	store(server, ofB);
	inFlight = inFlight && (server != aServer || !RULE(step20_compare_and_swap));
	bIsAcquiring = false;
	bHoldsOnNew = (server == NEW);
	rivalJobs++
}

/* A write that is in flight may be stored at any later time, or never. */
proctype servers() {
	do
	:: d_step {
		inFlight ->
		printf("A's write is stored on server %d\n", aServer);
		REACHED(lease_put_back, phase == leading && IS_ROLLED_BACK && ROW.lease != missing);
		REACHED(lease_created_again, phase == leading && ROW.lease == missing);
		REACHED(visible_but_unacknowledged, phase == leading && !ACKNOWLEDGES(aServer));
		store(aServer, ofA);
		ROW.duration = writeDuration;
		ROW.hasLongest = ROW.hasLongest || RULE(step17_record_longest);
		ROW.hasLatest = true;
		ROW.hasPending = true;
		inFlight = false
	}
	:: d_step {
		bIsAcquiring && bEpoch == OLD && db[OLD].seenByB && ACKNOWLEDGES(OLD) ->
		storeAcquisitionOfB(OLD)
	}
	:: d_step { /* A name that follows the primary can lead a late write to the new one. */
		bIsAcquiring && promoted && db[NEW].seenByB && (bEpoch == NEW || !RULE(step19_write_names_its_epoch)) ->
		storeAcquisitionOfB(NEW)
	}
	:: d_step {
		!promoted && !inSync ->
		printf("the replica catches up\n");
		copy(NEW, OLD)
	}
	:: d_step { /* If no trace of A's duration survives, B must have been given the same one. */
		!promoted &&
		(bOwnDuration == LONGEST || db[NEW].hasLongest || db[NEW].lease == ofA || LIMIT(unequal_durations)) ->
		printf("server 1 is promoted\n");
		promoted = true
	}
	od
}

proctype clocks() {
	do
	:: d_step {
		printf("-- a tick\n");
		COUNT_DOWN(bWait);
		COUNT_DOWN(killIn);
		writeAge = (AWAITS_WRITE -> MIN(writeAge + 1, KILL(writeDuration)) : 0);
		if
		:: phase == leading && killIn == 0 ->
			printf("A's job is killed at its deadline\n");
			phase = lost
		:: else
		fi
	}
	:: d_step {
		!drifted ->
		printf("-- a tick that A's clock misses\n");
		drifted = true;
		COUNT_DOWN(bWait)
	}
	od
}

init {
	atomic {
		chooseSearch();
		if
		:: printf("A's Lease has no slots\n")
		:: printf("A's Lease is a slot\n") -> isSlot = true
		fi;
		if
		:: printf("the Lease is new\n")
		:: printf("an earlier term has left the Lease free\n") ->
			db[OLD].lease = free;
			db[OLD].declared = isSlot;
			db[OLD].hasLongest = RULE(step17_record_longest);
			copy(NEW, OLD)
		fi;
		if
		:: bOwnDuration = FIRST
		:: bOwnDuration = LONGEST
		fi;
		printf("B's own duration is %d\n", bOwnDuration);
		run holder();
		run standby();
		run servers();
		run clocks()
	}
	neverTwo((phase == leading) + rivalJobs)
}
