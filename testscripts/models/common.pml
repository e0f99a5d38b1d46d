/*
 * What all the models share. docs/contributing/models.md says how to read them.
 *
 * A model is compiled once, and scripts/models chooses a search at run time. It gives a number to
 * every name that is passed to RULE, LIMIT or REACHED. Search 0 has all the rules and no limit.
 */
#include "searches.h"
byte search;

inline chooseSearch() {
	c_code { now.search = atoi(getenv("SEARCH")); }
}

/* True, except in the search that removes this rule, which must find an overlap. */
#define RULE(name) (search != name)

/* False, except in the search that allows this documented limit, which must find an overlap. */
#define LIMIT(name) (search == name)

/* One search must get here with the condition true. That shows that the model is not vacuous. */
#define REACHED(name, condition) assert(search != name || !(condition))

/* The guarantee. Each model says what counts as a job. */
bool overlap;

inline neverTwo(jobs) {
	d_step {
		jobs > 1 ->
		printf("TWO JOBS RUN AT ONCE\n");
		overlap = true;
		assert(!overlap)
	}
}

/*
 * Time passes in ticks, and any number of ticks may pass between two steps of a process. So every
 * process can freeze anywhere, and every message can be late. Only a kill is ever on time.
 *
 * The holder's clock may miss one tick at any moment, which stands for all differences in rate.
 * The kill deadline leaves a margin for that.
 */
#define MARGIN 1
bool drifted;

#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define MIN(a, b) ((a) < (b) -> (a) : (b))

/* Timers count down to 0, and ages count up to a cap. So time needs no bound. */
#define MINUS(a, b) ((a) > (b) -> (a) - (b) : 0)
#define COUNT_DOWN(timer) timer = MINUS(timer, 1)
#define COUNT_UP(age, cap) age = MIN(age + 1, cap)
