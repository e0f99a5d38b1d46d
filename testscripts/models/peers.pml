/*
 * Steps 9 to 17 of docs/contributing/protocol.md: peers and promises, with a duration that grows.
 *
 * A's job runs, and its last write lists the peer P. A may drop and admit P, ask for promises and
 * renew any number of times. X is a standby that is no peer. It sees every write immediately, which
 * gives it the earliest expiry. P waits as long as X while it is not listed.
 */
#include "common.pml"

#define SHORT 3
#define FIRST 4   /* the long duration of a young term */
#define LONGEST 5
#define KILL(duration) ((duration) - MARGIN)

mtype = { applying, awaitingGuard, admitted, dropped }; /* P, as A knows it */
mtype = { none, sent, stored, answered };               /* a write, or a question */
mtype = { intact, deleted, restored };                  /* the Lease */

mtype lease = intact;
byte leaseDuration = FIRST;
bool leaseListsP = true;
bool listHasSpecsTime = true;

bool isLost;                /* A deadline has passed. */
byte longKillIn = KILL(FIRST);
byte shortKillIn = KILL(SHORT); /* from the later of t and P's last promise */
byte staleKillIn;           /* the guard's deadline, while it may be one that ignores P */
mtype peer = admitted;
bool listedSinceConfirmed = true; /* The last confirmed write, or a later one, lists P. */
byte stating = FIRST;

mtype write = none; /* Of A's writes against one version at most one is stored, so one is enough. */
byte writeAge, writeDuration;
bool writeListsP;
mtype question = none;
byte questionAge;

/* A version is only ever compared with the stored one, so the model keeps just the result. */
bool pHasVersion = true, pHasSpec = true;
bool pIsListed = true;
byte pWait = SHORT;
bool pSentTakeover; /* against the version that it sees */
bool pOutdatedFirstList; /* P has seen a higher number, or a deletion. */
byte xWait = FIRST;
bool rivalRuns;

#define COUNTS_P (peer != applying && !(peer == dropped && !RULE(step9_count_until_confirmed)))
#define KILL_IN (isLost -> 0 : (COUNTS_P -> MIN(shortKillIn, longKillIn) : longKillIn))

/* Either process may be frozen, so the job lives until both of them would kill it. */
bool jobRuns = true;

inline forgetWrite() {
	write = none;
	writeAge = 0;
	writeDuration = 0;
	writeListsP = false
}

inline forgetQuestion() {
	question = none;
	questionAge = 0
}

inline newVersion() {
	pHasVersion = false;
	if
	:: write == sent -> forgetWrite()
	:: else
	fi
}

proctype holder() {
	do
	:: d_step {
		!isLost && peer == applying ->
		printf("A starts to count P\n");
		staleKillIn = MAX(staleKillIn, KILL_IN);
		peer = awaitingGuard
	}
	:: d_step { /* Step 11 */
		!isLost && peer == awaitingGuard ->
		printf("A admits P\n");
		staleKillIn = (RULE(step11_guard_acknowledges_first) -> 0 : staleKillIn);
		peer = admitted
	}
	:: d_step {
		!isLost && peer == admitted ->
		printf("A drops P\n");
		peer = dropped
	}
	:: d_step { /* Step 9 */
		!isLost && peer == dropped && !listedSinceConfirmed ->
		printf("A stops counting P\n");
		peer = applying
	}
	:: d_step { /* Step 16 */
		!isLost && (stating == FIRST || !RULE(step16_never_shrink)) ->
		stating = (stating == FIRST -> LONGEST : FIRST);
		printf("A will state %d\n", stating);
		if
		:: !RULE(step16_deadlines_from_confirmed_write) -> longKillIn = longKillIn + LONGEST - FIRST
		:: else
		fi
	}
	:: d_step { /* A retry replaces a write that is then lost. After a restore, A is cut off. */
		!isLost && lease == intact && write != stored ->
		write = sent;
		writeAge = 0;
		writeDuration = stating;
		writeListsP = (peer == admitted || peer == applying && !RULE(step9_count_before_listing));
		listedSinceConfirmed = listedSinceConfirmed || writeListsP;
		printf("A sends a renewal that states %d and lists %d peers\n", writeDuration, writeListsP)
	}
	:: d_step { /* Steps 10 and 16 */
		!isLost && write == stored ->
		printf("A sees its renewal stored\n");
		longKillIn = MINUS(KILL(writeDuration), writeAge);
		shortKillIn = MAX(shortKillIn, MINUS(KILL(SHORT), writeAge));
		listedSinceConfirmed = writeListsP;
		forgetWrite()
	}
	:: d_step { /* Step 12. Without a challenge, a promise that was given earlier answers this question too. */
		!isLost ->
		printf("A sends a question\n");
		question = (question == answered && !RULE(step12_challenge) -> answered : sent);
		questionAge = 0
	}
	:: d_step { /* Step 10 */
		question == answered && (!isLost || !RULE(step12_step14_no_promise_after_takeover)) ->
		printf("A gets the promise\n");
		shortKillIn = MAX(shortKillIn, MINUS(KILL(SHORT), (RULE(step10_count_from_question) -> questionAge : 0)));
		longKillIn = (RULE(step10_long_deadline_caps) -> longKillIn : MAX(longKillIn, shortKillIn));
		isLost = false;
		forgetQuestion()
	}
	:: d_step {
		!isLost && !RULE(step10_every_peer) ->
		printf("A is content with the promise of another peer\n");
		shortKillIn = KILL(SHORT)
	}
	:: d_step { /* Only a removed rule can revive a term, whose job may not have started yet. */
		!jobRuns && KILL_IN > 0 ->
		printf("A starts its job late\n");
		jobRuns = true
	}
	od
}

proctype standbys() {
	do
	:: d_step { /* Steps 13 and 15 */
		!pHasVersion ->
		printf("P reads the Lease\n");
		if
		:: lease == intact ->
			pOutdatedFirstList = pOutdatedFirstList || !pHasSpec && listHasSpecsTime;
			pIsListed = leaseListsP && (listHasSpecsTime || !RULE(step13_list_has_specs_time))
		:: lease == deleted ->
			pOutdatedFirstList = true;
			pIsListed = false
		:: lease == restored ->
			pIsListed = !pOutdatedFirstList || !RULE(step15_ignore_older_lists)
		fi;
		/* After a restore, a P that has seen nothing newer finds the spec that it knows. */
		if
		:: !pHasSpec && (lease != restored || pOutdatedFirstList) && RULE(step13_wait_from_spec) -> pWait = SHORT
		:: else
		fi;
		pHasVersion = true;
		pHasSpec = true;
		pSentTakeover = false
	}
	:: d_step { /* Step 14 */
		question == sent && (!pSentTakeover || !RULE(step12_step14_no_promise_after_takeover)) ->
		printf("P promises to wait\n");
		question = answered;
		pWait = (RULE(step13_wait_from_promise) -> SHORT : pWait)
	}
	:: d_step { /* Steps 12 and 14 */
		question == sent && !RULE(step14_only_p_promises_for_p) ->
		printf("another process promises in P's name\n");
		question = answered
	}
	:: d_step { /* Step 13 */
		pHasVersion && !pSentTakeover && pWait == 0 && (pIsListed || !RULE(step13_only_if_listed)) ->
		printf("P sends an acquisition\n");
		pSentTakeover = true
	}
	od
}

/* A write that is in flight may be stored at any later time, or never. */
proctype server() {
	do
	:: d_step {
		write == sent && !rivalRuns ->
		printf("A's renewal is stored\n");
		REACHED(peer_admitted_again, writeListsP && !leaseListsP && jobRuns);
		write = stored;
		leaseDuration = writeDuration;
		leaseListsP = writeListsP;
		listHasSpecsTime = true;
		pHasSpec = false;
		xWait = leaseDuration;
		newVersion()
	}
	:: d_step {
		pSentTakeover && pHasVersion && !rivalRuns ->
		printf("P's acquisition is stored, and P starts its job\n");
		REACHED(early_takeover_by_peer, xWait > 0);
		rivalRuns = true
	}
	:: d_step {
		!rivalRuns && (xWait == 0 || LIMIT(elector_with_own_duration) && xWait <= leaseDuration - SHORT) ->
		printf("X acquires the Lease, and starts its job\n");
		REACHED(takeover_after_longest, leaseDuration == LONGEST);
		rivalRuns = true
	}
	:: d_step {
		!rivalRuns && lease == intact ->
		printf("someone amends an annotation\n");
		newVersion()
	}
	od
}

proctype person() {
	do
	:: d_step {
		!rivalRuns && lease == intact && !leaseListsP ->
		printf("someone writes an old list, with P in it, beside the present spec\n");
		leaseListsP = true;
		listHasSpecsTime = false;
		newVersion()
	}
	:: d_step { /* Step 17. X may have missed the writes that stated more than FIRST. */
		!rivalRuns && lease == intact ->
		printf("someone deletes the Lease, and X sees that\n");
		lease = deleted;
		xWait = (RULE(step17_longest_after_deletion) -> LONGEST : FIRST);
		newVersion()
	}
	:: d_step {
		!rivalRuns && lease != restored && (pOutdatedFirstList || LIMIT(restore_unnoticed_by_peer)) ->
		printf("the Lease is restored to A's first write, which states %d and lists P\n", FIRST);
		lease = restored;
		leaseDuration = FIRST;
		pHasSpec = false;
		newVersion();
		/* X sees the spec go back. A newcomer sees only what it states. */
		xWait = (RULE(step17_longest_after_going_back) && !LIMIT(restored_shorter_duration) -> LONGEST : FIRST)
	}
	od
}

inline standbysTick() {
	COUNT_DOWN(pWait);
	COUNT_DOWN(xWait)
}

proctype clocks() {
	do
	:: d_step {
		printf("-- a tick\n");
		standbysTick();
		COUNT_DOWN(longKillIn);
		COUNT_DOWN(shortKillIn);
		COUNT_DOWN(staleKillIn);
		writeAge = (write == none -> 0 : MIN(writeAge + 1, KILL(writeDuration)));
		questionAge = (question == none -> 0 : MIN(questionAge + 1, KILL(SHORT)));
		isLost = (KILL_IN == 0);
		if
		:: jobRuns && isLost && staleKillIn == 0 ->
			printf("A's job is killed at its deadline\n");
			jobRuns = false
		:: else
		fi;
		REACHED(ride_past_short_deadline, !isLost && leaseListsP && COUNTS_P && xWait < leaseDuration - SHORT);
		REACHED(ride_past_first_duration, !isLost && leaseDuration == LONGEST && xWait <= LONGEST - KILL(FIRST) && !drifted)
	}
	:: d_step {
		!drifted ->
		printf("-- a tick that A's clock misses\n");
		drifted = true;
		standbysTick()
	}
	od
}

init {
	atomic {
		chooseSearch();
		run holder();
		run standbys();
		run server();
		run person();
		run clocks()
	}
	neverTwo(jobRuns + rivalRuns)
}
