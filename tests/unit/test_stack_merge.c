// SPDX-License-Identifier: BSD-2-Clause
/*
 * The merging of a walk with an interpreter's stack. Stacks are written leaf first, with one
 * character for each frame, so "XLO" and "ab|" merge into "XabO".
 *
 *	L, M	the interpreter's loop, and the part of it that the compiler has moved away
 *	O	another function in the interpreter's file
 *	K	the loop of a second interpreter
 *	X, Y	functions in a library
 *	S	a frame that a runtime has stepped
 *	?	makes the step from the frame before it a guess
 *	_	a gap
 *
 *	a to z	interpreted functions
 *	|	makes the frame before it an entry
 *	.	an entry that runs no code, as CPython has had since 3.12
 *	1 to 9	such an entry that gives its place on the native stack
 *	!	a function whose record was lost
 */
#include "tests/unit/unit.h"
#include "user/runtime/registry.h"
#include "user/runtime/runtimes.h"

enum {
	PYTHON = 1,
	STEPPER = 2,
	RUBY = 6,
	PERL
};
enum {
	INTERPRETER = 3,
	SECOND_INTERPRETER,
	LIBRARY
};

static struct runtimes runtimes;
static struct runtime_slice slice;
static struct frame_stack stack;
static unsigned int languages;
static bool is_forgotten;

static void set_interpreter(void *context, uint32_t file, const struct interpreter_entry *entry)
{
	(void)context;
	is_forgotten |= file == INTERPRETER && !entry;
}

static void load(void *context, uint32_t runtime)
{
	(void)context, (void)runtime;
}

static int set_up(void **state)
{
	static const struct runtime_kernel kernel = { .has_runtimes = true,
						      .set_interpreter = set_interpreter,
						      .load = load };
	struct runtime_probe probe = { PYTHON,
				       { PROBE_READABLE, .loop = { { 'L', 1 }, { 'M', 1 } } } };

	(void)state;
	is_forgotten = false;
	runtimes = (struct runtimes){ .files.kernel = &kernel };
	slice = runtime_slice_of(profile_create());
	require(!runtime_files_add(&runtimes.files, INTERPRETER, "python", &probe));
	probe.probe.loop[0].offset = 'K';
	return runtime_files_add(&runtimes.files, SECOND_INTERPRETER, "second", &probe);
}

static int tear_down(void **state)
{
	(void)state;
	profile_destroy(slice.interpreted.profile);
	runtime_slice_deinit(&slice);
	runtimes_deinit(&runtimes);
	return 0;
}

/* A native frame's offset is its character. A stepped one's id looks like the start of another. */
static size_t parse_walk(const char *text, uint64_t *words)
{
	size_t count = 0;

	for (; *text; text += 1 + (text[1] == '?')) {
		uint32_t file = *text == 'K' ? SECOND_INTERPRETER : LIBRARY;
		uint64_t word = frame_in_file(strchr("LMO", *text) ? INTERPRETER : file, *text);

		word = *text == 'S' ? frame_of_runtime(STEPPER, 7) : word;
		words[count++] = word | FRAME_GUESSED * (text[1] == '?');
		if (*text == 'S')
			words[count++] = UINT64_MAX;
	}
	return count;
}

static const struct interpreted_stack *interpreted(const char *text, enum stack_status status)
{
	static struct interpreted_stack parsed;

	parsed = (struct interpreted_stack){ .file = INTERPRETER, .status = status };
	for (; *text; text += 1 + (text[1] == '|')) {
		struct interpreted_frame *frame = &parsed.frames[parsed.depth++];

		/* The places lie across a multiple of 4 GiB. */
		if (strchr(".123456789", *text))
			*frame = (struct interpreted_frame){
				0, *text == '.' ? 0 : 2 * (*text - '2') - 1, true
			};
		else
			*frame = (struct interpreted_frame){ *text, -1, text[1] == '|' };
	}
	return &parsed;
}

static const struct code_record *find_code(const void *codes, uint64_t id)
{
	static union {
		struct code_record code;
		char room[sizeof(struct code_record) + 3];
	} found;

	(void)codes;
	found.code = (struct code_record){ .name = { 3, 1 }, .first_line = 1 };
	memcpy(found.code.bytes, (char[3]){ (char)id }, 3); /* a name in Perl has two more bytes */
	return id == '!' ? NULL : &found.code;
}

static char character_of(const struct frame *frame)
{
	const struct profile *profile = slice.interpreted.profile;

	if (frame->kind != FRAME_KIND_LOCATION)
		return (char)(frame->kind == FRAME_KIND_GAP ? '_' : frame_offset(frame->code));

	const struct profile_location *location = &profile->locations.items[frame->location];

	if (!location->line_count)
		return 'S';

	const char *name = profile_string(profile, profile_frame_name(profile, location, 0));

	return (char)(strcmp(name, UNKNOWN_FRAME) ? *name : '!');
}

static int merge(const char *walk, enum stack_status status, const struct interpreted_stack *own)
{
	static const struct task_record task;
	uint64_t words[MAX_STACK_WORDS];
	struct runtime_sample sample = { .task = &task,
					 .words = words,
					 .word_count = parse_walk(walk, words),
					 .interpreted = own,
					 .find_code = find_code };

	languages = runtimes_read_stack(&runtimes, &sample, &stack);
	stack.status = status;
	return runtimes_merge(&runtimes, &sample, &stack, &slice);
}

/* The merged stack, followed by its status unless it is whole. */
static const char *merged(const char *walk, enum stack_status status,
			  const struct interpreted_stack *own)
{
	static const char *const endings[] = { "", " truncated", " incomplete" };
	static char text[MAX_STACK_FRAMES + 16];

	require(!merge(walk, status, own) && stack.depth <= MAX_STACK_FRAMES);
	for (size_t i = 0; i < stack.depth; i++)
		text[i] = character_of(&stack.frames[i]);
	stpcpy(text + stack.depth, endings[stack.status]);
	return text;
}

static const char *whole(const char *walk, const char *own)
{
	return merged(walk, STACK_WHOLE, own ? interpreted(own, STACK_WHOLE) : NULL);
}

static const char *cut_short(const char *walk, const char *own)
{
	return merged(walk, STACK_INCOMPLETE, interpreted(own, STACK_WHOLE));
}

TEST(each_loop_is_replaced_by_its_group)
{
	assert_string_equal(whole("XOLOY", "abc|"), "XOabcOY");
	assert_int_equal(languages, 1 << PYTHON);
	assert_string_equal(whole("MXLO", "ab|c|"), "abXcO");
	assert_string_equal(whole("MXLO", "ab.c."), "abXcO");
	assert_string_equal(whole("LXLO", "a|bc"), "aXbcO");
	assert_string_equal(whole("LO", "a!b|"), "a!bO");
}

TEST(frames_between_groups_stay_only_if_one_is_foreign)
{
	assert_string_equal(whole("OLOOLOLO", "a|b|c|"), "OabcO");
	assert_string_equal(whole("LOXOLOLO", "a|b|c|"), "aOXObcO");
	assert_string_equal(whole("LOSOLO", "a|b|"), "aOSObO");
}

TEST(innermost_loop_may_be_between_frames)
{
	assert_string_equal(whole("OLOLXLO", "a|b|"), "OLOaXbO");
}

TEST(outer_loops_without_a_group_stay_native)
{
	assert_string_equal(whole("XLOLO", "a|"), "XaOLO");
	assert_string_equal(whole("LOLOLO", "a|"), "aOLOLO");
}

TEST(outermost_loop_of_a_whole_walk_takes_the_groups_that_are_left)
{
	assert_string_equal(whole("LXLO", "a|b|c|"), "aXbcO");
}

TEST(group_of_a_loop_that_a_guess_has_skipped_goes_to_the_gap)
{
	assert_string_equal(whole("X?OY", "ab|"), "X_abOY");
	assert_string_equal(whole("X?OYLO", "a|b|"), "X_aOYbO");
	assert_string_equal(whole("LX?OYLO", "a|b|c|"), "aX_bOYcO");
	assert_string_equal(whole("X?OYLO", "a|"), "X_OYaO");
	assert_string_equal(whole("X?YO", "a|"), "X_YO");
}

static void use_interpreter(uint32_t runtime, const char *language)
{
	assert_string_equal(registry[runtime]->language, language);
	runtime_files_find(&runtimes.files, INTERPRETER)->runtime = runtime;
	runtime_files_find(&runtimes.files, INTERPRETER)->probe.has_handlers = runtime != PYTHON;
}

TEST(handler_counts_as_its_loop)
{
	use_interpreter(RUBY, "ruby");
	assert_string_equal(whole("OLO", "a|"), "aO");
	assert_string_equal(whole("OOLO", "a|"), "OaO");
	assert_string_equal(whole("XLO", "a|"), "XaO");
}

TEST(frame_whose_loop_has_yet_to_be_called_is_left_out)
{
	use_interpreter(RUBY, "ruby");
	assert_string_equal(whole("XLYLO", "a|b|c|"), "XbYcO");
}

TEST(frame_without_code_after_the_last_entry_is_no_group)
{
	struct interpreted_stack *own = (void *)interpreted("a|b|.", STACK_WHOLE);

	own->frames[2].is_entry = false;
	assert_string_equal(merged("LLXLO", STACK_WHOLE, own), "LaXbO");
}

TEST(fiber_is_whole_from_its_outermost_loop)
{
	struct interpreted_stack *own = (void *)interpreted("a|b|", STACK_WHOLE);

	own->is_fiber = true;
	assert_string_equal(merged("LXLOY", STACK_INCOMPLETE, own), "aXb");
	assert_string_equal(merged("LX", STACK_INCOMPLETE, own), "aXb incomplete");
}

TEST(spare_loops_are_those_that_the_interpreter_itself_has_called)
{
	use_interpreter(PERL, "perl");
	assert_string_equal(whole("LOLXLO", "a|b"), "aXbO");
	assert_string_equal(whole("LXLOLO", "a|b"), "aXbO");
}

TEST(groups_are_put_in_the_order_of_their_places)
{
	assert_string_equal(whole("LXLYLO", "ab1c2d3"), "abXcYdO");
	assert_string_equal(whole("LXLYLO", "d3ab1c2"), "abXcYdO");
	assert_string_equal(whole("LXLYLO", "c2ab1d3"), "abXcYdO");
	assert_string_equal(cut_short("LXLY", "c2ab1d"), "abXcYd incomplete");
}

TEST(groups_go_on_from_where_a_walk_ended)
{
	assert_string_equal(cut_short("XY", "a|b|"), "XYab incomplete");
	assert_string_equal(cut_short("LOXY", "a|b|c|"), "aOXYbc incomplete");
	assert_string_equal(cut_short("LOO", "a|b|"), "ab incomplete");
	assert_string_equal(cut_short("LOO", "a|"), "aOO incomplete");
	assert_string_equal(merged("LXLX", STACK_TRUNCATED, interpreted("a.b.c.", STACK_WHOLE)),
			    "aXbXc truncated");
}

TEST(interpreted_stack_that_ends_early_marks_the_sample)
{
	assert_string_equal(merged("LOLO", STACK_WHOLE, interpreted("ab", STACK_TRUNCATED)),
			    "abOLO truncated");
	assert_string_equal(merged("LOLO", STACK_WHOLE, interpreted("a|", STACK_INCOMPLETE)),
			    "aOLO incomplete");
}

TEST(loop_without_its_frames_is_incomplete)
{
	assert_string_equal(whole("XLO", NULL), "XLO incomplete");
	assert_string_equal(whole("XLO", ""), "XLO incomplete");
	assert_string_equal(whole("XLO", "."), "XLO incomplete");
	assert_string_equal(whole("KXLO", "a|"), "KXLO incomplete");
	assert_string_equal(merged("XL", STACK_TRUNCATED, NULL), "XL truncated");
}

TEST(whole_walk_without_a_loop_gets_no_interpreted_frames)
{
	assert_string_equal(whole("XOY", "a|"), "XOY");
	assert_string_equal(whole("XOY", NULL), "XOY");
	assert_int_equal(languages, 1 << LANGUAGE_NATIVE);
}

TEST(guess_is_followed_by_a_gap_unless_it_is_last)
{
	assert_string_equal(whole("X?S?SY?", NULL), "X_S_SY");
	assert_string_equal(whole("X?LOY?LO", "a|b|"), "X_aOY_bO");
	assert_string_equal(cut_short("X?", "a|"), "X_a incomplete");
	assert_string_equal(whole("L?O", "ab|"), "ab_O");
	assert_string_equal(whole("LO?OLO", "a|b|"), "aO_ObO");
}

TEST(half_of_a_stepped_frame_is_left_out)
{
	uint64_t words[MAX_STACK_WORDS];

	frame_stack_read(&stack, words, parse_walk("SXS", words) - 1);
	assert_int_equal(stack.depth, 2);
	assert_int_equal(stack.frames[0].runtime, STEPPER);
	assert_int_equal(stack.frames[0].stepped.id, UINT64_MAX);
	assert_int_equal(stack.frames[0].stepped.position, 7);
	assert_int_equal(stack.frames[1].kind, FRAME_KIND_FILE);
}

TEST(interpreter_is_given_up_after_eight_stacks_without_frames)
{
	for (int i = 0; i < 8; i++) {
		assert_false(is_forgotten);
		assert_string_equal(whole("LO", NULL), "LO incomplete");
		assert_string_equal(whole("LO", ""), "LO incomplete");
	}
	assert_true(is_forgotten);
	assert_string_equal(whole("LO", ""), "LO");
}

TEST(interpreter_that_has_worked_is_never_given_up)
{
	assert_string_equal(whole("LO", "a|"), "aO");
	for (int i = 0; i < 20; i++)
		assert_string_equal(whole("LO", ""), "LO incomplete");
	assert_false(is_forgotten);
}

TEST(sealed_profile_takes_only_the_functions_that_it_has)
{
	assert_string_equal(whole("LO", "aba|"), "abaO");
	assert_int_equal(slice.interpreted.profile->locations.count, 2);
	slice.interpreted.profile->sealed = true;
	assert_string_equal(whole("LO", "ba|"), "baO");
	assert_int_equal(merge("LO", STACK_WHOLE, interpreted("ac|", STACK_WHOLE)), -ENOENT);
}

TEST(deepest_stacks_fit)
{
	char walk[2 * MAX_USER_FRAMES + 1] = "", own[MAX_INTERPRETED_FRAMES + 1] = "";

	for (size_t i = 0; i < MAX_USER_FRAMES; i++)
		stpcpy(walk + 2 * i, "X?");
	memset(own, 'a', MAX_INTERPRETED_FRAMES);
	cut_short(walk, own);
	assert_int_equal(stack.depth, 2 * MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES);
}

static void keep_only(const char *wanted, const char *text, char *kept)
{
	for (; *text && *text != ' '; text++)
		if (strchr(wanted, *text))
			*kept++ = *text;
	*kept = '\0';
}

/* Each round makes up a true stack, and derives from it what the kernel would have sent. */
TEST(functions_and_foreign_frames_keep_their_true_order_wherever_the_walk_ends)
{
	for (int round = 0; round < 5000; round++) {
		char walk[64] = "", own[64] = "", truth[128] = "", expected[128], found[128];
		char *to_walk = walk, *to_own = own, *to_truth = truth;
		size_t depth = 1 + random_below(12), walked = random_below(2 * depth);

		for (size_t i = 0; i < depth; i++) {
			char frame = "LLMOOXYS"[i + 1 < depth ? random_below(8) : 0];
			bool is_loop = strchr("LM", frame);

			if (i < walked)
				*to_walk++ = *to_truth++ = frame;
			for (size_t left = is_loop ? 1 + random_below(3) : 0; left; left--)
				*to_own++ = *to_truth++ = (char)('a' + random_below(4));
			if (is_loop)
				*to_own++ = "|."[round % 2];
		}
		keep_only("abcdXYS", truth, expected);
		keep_only("abcdXYSLM", walked < depth ? cut_short(walk, own) : whole(walk, own),
			  found);
		assert_string_equal(found, expected);
		assert_int_equal(stack.status, walked < depth ? STACK_INCOMPLETE : STACK_WHOLE);
	}
}

#define M(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(M(each_loop_is_replaced_by_its_group),
	  M(frames_between_groups_stay_only_if_one_is_foreign),
	  M(innermost_loop_may_be_between_frames), M(outer_loops_without_a_group_stay_native),
	  M(outermost_loop_of_a_whole_walk_takes_the_groups_that_are_left),
	  M(group_of_a_loop_that_a_guess_has_skipped_goes_to_the_gap),
	  M(handler_counts_as_its_loop), M(frame_whose_loop_has_yet_to_be_called_is_left_out),
	  M(frame_without_code_after_the_last_entry_is_no_group),
	  M(fiber_is_whole_from_its_outermost_loop),
	  M(spare_loops_are_those_that_the_interpreter_itself_has_called),
	  M(groups_are_put_in_the_order_of_their_places), M(groups_go_on_from_where_a_walk_ended),
	  M(interpreted_stack_that_ends_early_marks_the_sample),
	  M(loop_without_its_frames_is_incomplete),
	  M(whole_walk_without_a_loop_gets_no_interpreted_frames),
	  M(guess_is_followed_by_a_gap_unless_it_is_last), M(half_of_a_stepped_frame_is_left_out),
	  M(interpreter_is_given_up_after_eight_stacks_without_frames),
	  M(interpreter_that_has_worked_is_never_given_up),
	  M(sealed_profile_takes_only_the_functions_that_it_has), M(deepest_stacks_fit),
	  M(functions_and_foreign_frames_keep_their_true_order_wherever_the_walk_ends))
