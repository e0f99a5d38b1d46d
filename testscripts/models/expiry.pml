/*
 * Steps 1 to 8 of docs/contributing/protocol.md: expiry and release, with the guard and step-down --force.
 *
 * A is modelled in full, for one term with any number of renewals. B is a standby, and C is a
 * newcomer that takes a free Lease. Their jobs never end, so A must never get in their way.
 */
#include "common.pml"

#define DURATION 4
#define SHORTER 2 /* a standby's own --lease-duration, if it differs */
#define KILL (RULE(step2_margin) -> DURATION - MARGIN : DURATION)
#define NEVER 255

mtype = { free, ofA, ofRival, blanked, deleted };     /* the Lease */
mtype = { none, claim, release, stored };             /* a write */
mtype = { waiting, leading, leaving, dead };          /* A's leaderexec */
mtype = { unstarted, ordered, running, leftover, gone }; /* A's job */

mtype lease = free;
bool editedByHand;

mtype phase = waiting;
mtype write = none; /* Of A's writes against one version at most one is stored, so one is enough. */
byte writeAge;
byte killIn;        /* leaderexec's copy of the kill deadline */
byte guardKillIn = NEVER;
bool guardIsDead;
mtype job = unstarted;

/* A version is only ever compared with the stored one, so the model keeps just the result. */
bool bHasVersion, bHasSpec, bHasRead;
byte bWait;
bool bIsAcquiring;
bool forcing; /* step-down --force has sent its write */
byte rivalJobs;

#define JOB_IS_ALIVE (job == running || job == leftover)
#define WRITE_IN_FLIGHT (write == claim || write == release)
#define NAMES_A (lease == ofA || lease == blanked)

inline forgetWrite() {
	write = none;
	writeAge = 0
}

/* Every write is a compare-and-swap, so a new version defeats all writes that are in flight. */
inline newVersion() {
	bHasVersion = false;
	bIsAcquiring = bIsAcquiring && !RULE(step5_compare_and_swap);
	forcing = forcing && !RULE(force_compare_and_swap);
	if
	:: WRITE_IN_FLIGHT && RULE(step7_compare_and_swap) -> forgetWrite()
	:: else
	fi
}

inline storeSpec(next) {
	lease = next;
	bHasSpec = false;
	newVersion()
}

inline confirm(age) {
	killIn = MINUS(KILL, age);
	phase = (phase == waiting -> leading : phase)
}

/* The model has no stop deadline, and lets a late renewal revive a term. Both only add behaviours. */
proctype leaderexec() {
	do
	:: d_step { /* Step 1. A retry replaces a write that is then lost. */
		write != stored &&
		(phase == waiting && lease == free || phase == leading && (NAMES_A || lease == deleted)) ->
		printf("A sends an acquisition or a renewal\n");
		write = claim;
		writeAge = 0;
		if
		:: !RULE(step1_confirm_only_if_stored) -> confirm(0)
		:: else
		fi
	}
	:: d_step {
		phase != dead && (write == stored || lease == ofRival && !RULE(step1_recognize_own_write)) ->
		printf("A sees its write stored\n");
		REACHED(late_confirmation, writeAge > 0 && job == running);
		writeAge = (RULE(step1_count_from_sending) -> writeAge : 0);
		confirm(writeAge);
		forgetWrite()
	}
	:: d_step {
		phase == leading && job == unstarted && !guardIsDead ->
		printf("A orders the guard to start the job\n");
		job = ordered
	}
	:: d_step { /* Steps 6 and 7 */
		phase == leading && (
			job == unstarted || job == gone ||
			job == ordered && !RULE(step6_no_order_outstanding) ||
			job == leftover && !RULE(step6_whole_tree_is_gone) ||
			guardIsDead && !RULE(step6_reap_for_a_dead_guard) ||
			killIn == 0 && !RULE(step7_only_after_leave)) ->
		printf("A leaves\n");
		phase = leaving
	}
	:: d_step {
		phase == leaving && NAMES_A && write != stored ->
		printf("A sends a release\n");
		write = release;
		writeAge = 0
	}
	:: d_step {
		phase != dead && !guardIsDead ->
		printf("A's leaderexec is killed\n");
		phase = dead;
		killIn = 0
	}
	od
}

proctype guard() {
	do
	:: d_step {
		!guardIsDead && (phase == leading || phase == leaving) ->
		printf("the guard gets the deadline\n");
		guardKillIn = killIn
	}
	:: d_step { /* Step 3. The socket keeps the order, so some deadline has arrived before the start. */
		!guardIsDead && job == ordered &&
		(guardKillIn != NEVER || !RULE(step3_deadline_before_start)) &&
		(guardKillIn > 0 || !RULE(step3_refuse_a_late_start)) ->
		printf("the guard starts A's job\n");
		job = running
	}
	:: d_step {
		job == running ->
		printf("COMMAND exits, and leaves a process behind\n");
		job = leftover
	}
	:: d_step {
		JOB_IS_ALIVE || job == ordered ->
		printf("A's job is gone, or was refused\n");
		job = gone
	}
	:: d_step { /* Step 8 */
		phase == dead && !guardIsDead &&
		(job == unstarted || job == gone || !RULE(step8_only_when_job_is_gone)) &&
		(NAMES_A || !RULE(step8_only_its_own_term)) ->
		printf("the guard sends a release\n");
		write = release;
		writeAge = 0
	}
	:: d_step {
		!guardIsDead && (phase != dead || !JOB_IS_ALIVE || LIMIT(both_killed)) ->
		printf("the guard is killed\n");
		guardIsDead = true;
		guardKillIn = NEVER;
		job = (job == ordered -> gone : job)
	}
	od
}

proctype standby() {
	do
	:: d_step { /* Step 4 */
		!bHasVersion && lease != ofRival ->
		printf("B reads the Lease\n");
		if
		:: bHasSpec -> skip /* Only annotations have changed. */
		:: else ->
			if
			:: lease == free -> bWait = 0
			:: lease == ofA && bHasRead && !RULE(step4_restart_at_each_renewal) -> skip
			:: lease == ofA -> bWait = (RULE(step4_holders_duration) -> DURATION : SHORTER)
			:: lease == blanked -> bWait = (RULE(step4_wait_for_a_blanked_holder) -> DURATION : 0)
			:: lease == deleted && !bHasRead -> bWait = 0
			:: lease == deleted && LIMIT(deleted_and_term_missed) -> bWait = SHORTER
			:: lease == deleted -> bWait = (RULE(step4_restart_after_deletion) -> DURATION : bWait)
			fi
		fi;
		bHasRead = true;
		bHasVersion = true;
		bHasSpec = true
	}
	:: d_step { /* Step 5 */
		bHasVersion && !bIsAcquiring && (bWait == 0 || !RULE(step4_no_wall_clock)) ->
		printf("B sends an acquisition\n");
		bIsAcquiring = true
	}
	:: d_step {
		bIsAcquiring && !RULE(step5_begin_only_if_stored) ->
		printf("B starts its job without an answer\n");
		bIsAcquiring = false;
		bHasVersion = false;
		rivalJobs++
	}
	:: d_step {
		lease == free || lease == blanked && LIMIT(blanked_and_other_elector) ->
		printf("C acquires the Lease, and starts its job\n");
		REACHED(takeover_by_release, job == gone && killIn > 0);
		storeSpec(ofRival);
		rivalJobs++
	}
	od
}

/* A write that is in flight may be stored at any later time, or never. */
proctype server() {
	do
	:: d_step {
		write == claim ->
		printf("A's write is stored\n");
		REACHED(deleted_lease_put_back, lease == deleted && job == running);
		write = stored;
		lease = ofA;
		bHasSpec = bHasSpec && phase == leading && !RULE(step1_unique_renewal_time);
		newVersion()
	}
	:: d_step {
		write == release ->
		printf("A's release is stored\n");
		REACHED(release_by_guard, phase == dead && job == gone);
		forgetWrite();
		storeSpec(free)
	}
	:: d_step {
		bIsAcquiring ->
		printf("B's acquisition is stored, and B starts its job\n");
		REACHED(takeover_by_expiry, lease == ofA && job == gone);
		bIsAcquiring = false;
		storeSpec(ofRival);
		rivalJobs++
	}
	:: d_step {
		forcing ->
		printf("the write of step-down --force is stored\n");
		REACHED(forced_release, lease == ofA && bWait > 0);
		forcing = false;
		storeSpec(free)
	}
	:: d_step {
		printf("someone amends an annotation\n");
		newVersion()
	}
	od
}

/* The watch for a renewal only catches mistakes, so the model lets --force write at any time. */
proctype person() {
	do
	:: d_step {
		!forcing && (NAMES_A || !RULE(force_only_the_named_holder)) && (
			job == gone || job == unstarted && phase == dead ||
			job == running && LIMIT(force_while_job_runs) ||
			job == unstarted && LIMIT(force_before_job_starts)) ->
		printf("someone runs step-down --force A\n");
		forcing = true
	}
	:: d_step {
		!editedByHand && lease == ofA ->
		printf("someone blanks the holder\n");
		editedByHand = true;
		storeSpec(blanked)
	}
	:: d_step {
		!editedByHand && lease == ofA && (bHasRead || LIMIT(deleted_before_newcomer)) ->
		printf("someone deletes the Lease\n");
		editedByHand = true;
		storeSpec(deleted)
	}
	:: d_step {
		LIMIT(restored_to_free) && lease == ofA ->
		printf("etcd is restored to when the Lease was free\n");
		storeSpec(free)
	}
	:: d_step {
		LIMIT(restored_within_term) && lease == ofA && bWait > 0 && !bHasSpec ->
		printf("etcd is restored to the write of A's that B last saw\n");
		newVersion();
		bHasSpec = true
	}
	od
}

/* Either process may be frozen, so the job lives until every one that is alive would kill it. */
#define GUARD_SPARES (!guardIsDead && (guardKillIn > 0 || !RULE(step3_guard_kills)))
#define LEADEREXEC_SPARES (phase != dead && (killIn > 0 || !RULE(step2_leaderexec_kills)))
#define NOBODY_KILLS (phase == dead && guardIsDead || LIMIT(both_frozen) || LIMIT(job_cannot_be_killed))

proctype clocks() {
	do
	:: d_step {
		printf("-- a tick\n");
		COUNT_DOWN(bWait);
		COUNT_DOWN(killIn);
		guardKillIn = (guardKillIn == NEVER -> NEVER : MINUS(guardKillIn, 1));
		writeAge = (write == claim || write == stored -> MIN(writeAge + 1, DURATION) : 0);
		if
		:: JOB_IS_ALIVE && !GUARD_SPARES && !LEADEREXEC_SPARES && !NOBODY_KILLS ->
			printf("A's job is killed at its deadline\n");
			job = gone
		:: else
		fi
	}
	:: d_step {
		!drifted || LIMIT(clock_stands_still) ->
		printf("-- a tick that A's clock misses\n");
		drifted = true;
		COUNT_DOWN(bWait)
	}
	od
}

init {
	atomic {
		chooseSearch();
		run leaderexec();
		run guard();
		run standby();
		run server();
		run person();
		run clocks()
	}
	neverTwo(JOB_IS_ALIVE + rivalJobs)
}
