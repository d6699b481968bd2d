// SPDX-License-Identifier: BSD-2-Clause
/*
 * The line "main;worker 1 30" has two readings. The function "worker 1" may have 30 samples, or
 * "worker" may have gone from 1 to 30, as difffolded.pl writes a comparison.
 *
 * One line with a single count proves the first reading. Otherwise the other lines may give a clue.
 * Callers have no counts, so they show whether the name is "worker 1" or "worker". A comparison
 * lists each stack once, and only a comparison has a reason to list a count of 0.
 */
#include "user/profile/format/folded_survey.h"

#include "user/profile/units.h"

/* Decimals are dropped if the scaled sum would exceed this, which leaves room to merge files. */
#define MAX_SCALED_SUM 0x1p58

struct counts {
	size_t lines;
	double sum;
	int decimals;
};

struct clues {
	struct interner callers, stacks;
	bool for_names, for_comparison, has_repeats;
};

static void add_count(struct counts *counts, struct folded_count count)
{
	int decimals = count.billionths % 1000 ? 9 : count.billionths % 1000000 ? 6 : 3;

	counts->lines++;
	counts->sum += (double)count.whole + 1;
	if (count.billionths)
		counts->decimals = MAX(counts->decimals, decimals);
}

static size_t count_frames(struct substring line)
{
	size_t frames = 1;

	for (const char *at = line.start; at < line.end; at++)
		frames += *at == ';';
	return frames;
}

/* Adds up the last column, and the one before it in those lines that have two. */
static int add_up(struct folded_lines lines, size_t stored, struct counts *last,
		  struct counts *before, struct read_error *error)
{
	uint64_t frames = 0,
		 max_frames = FRAMES_ALWAYS_ALLOWED + (uint64_t)stored * MAX_FRAMES_PER_BYTE;

	for (struct substring line; folded_next_line(&lines, &line);) {
		struct folded_count count;

		frames += count_frames(line);
		if (lines.number > max_entries(stored) || frames > max_frames)
			return read_failure(
				error,
				"line %zu: there are more %s than the limit of %zu for a file of this size",
				lines.number, frames > max_frames ? "frames" : "lines",
				frames > max_frames ? (size_t)max_frames : max_entries(stored));
		if (folded_parse_count(folded_take_word(&line), &count))
			continue;
		add_count(last, count);
		if (!count.is_negative && folded_take_count(&line, &count))
			add_count(before, count);
	}
	return 0;
}

static int list_callers(struct folded_lines lines, struct interner *callers)
{
	for (struct substring line, frame; folded_next_line(&lines, &line);)
		for (bool more = folded_take_frame(&line, &frame); more;) {
			more = folded_take_frame(&line, &frame);
			if (interner_add(callers, frame.start, substring_length(frame)) < 0)
				return -ENOMEM;
		}
	return 0;
}

static bool ends_in_caller(const struct clues *clues, struct substring stack)
{
	struct substring leaf;

	folded_take_frame(&stack, &leaf);
	return interner_find(&clues->callers, leaf.start, substring_length(leaf)) >= 0;
}

static int find_clues(struct folded_lines lines, struct clues *clues)
{
	int err = list_callers(lines, &clues->callers);

	for (struct substring line; !err && folded_next_line(&lines, &line);) {
		struct folded_count last, before;

		if (!folded_take_count(&line, &last))
			continue;

		struct substring with_number = line;
		size_t known = interner_count(&clues->stacks);

		if (!folded_take_count(&line, &before))
			continue;
		clues->for_names |= ends_in_caller(clues, with_number);
		clues->for_comparison |=
			ends_in_caller(clues, line) || (!last.whole && !last.billionths);
		err = MIN(interner_add(&clues->stacks, line.start, substring_length(line)), 0);
		clues->has_repeats |= interner_count(&clues->stacks) == known;
	}
	interner_deinit(&clues->callers);
	interner_deinit(&clues->stacks);
	return err;
}

/* Decides for a text in which most lines end in two numbers. @all says that every line does. */
static bool is_comparison(const struct clues *clues, bool all, const char **warning)
{
	if (!all) {
		/* A comparison looks like this if it was cut short, or joined to other text. */
		if (clues->for_comparison && !clues->for_names && !clues->has_repeats)
			*warning =
				"most lines end in two numbers, as those of a comparison do, but not all; the first of two is taken as part of the name";
		return false;
	}
	if (clues->for_names || clues->has_repeats) {
		if (!clues->for_names || clues->for_comparison)
			*warning =
				"it is ambiguous, since every line ends in two numbers; the first is taken as part of the name. For a comparison, list each stack once, or use --base";
		return false;
	}
	if (!clues->for_comparison)
		*warning =
			"it is ambiguous, since every line ends in two numbers; they are taken as the counts before and after. If the first is part of a name, write the space before it as \\x20";
	return true;
}

int folded_survey(struct folded_lines lines, size_t stored, struct folded_layout *layout,
		  struct read_error *error)
{
	struct counts last = {}, before = {};
	struct clues clues = {};
	int err = add_up(lines, stored, &last, &before, error);

	*layout = (struct folded_layout){};
	if (!err && before.lines > last.lines / 2) {
		err = find_clues(lines, &clues);
		layout->is_comparison =
			is_comparison(&clues, before.lines == last.lines, &error->warning);
	}
	if (!layout->is_comparison)
		before = (struct counts){};
	layout->decimals = MAX(last.decimals, before.decimals);
	while (layout->decimals &&
	       (last.sum + before.sum) * (double)power_of_ten(layout->decimals) > MAX_SCALED_SUM)
		layout->decimals -= 3;
	return err;
}
