// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/mapping.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "bpf/shared/abi.h"

struct backing *backing_create(const char *path, dev_t device, uint64_t inode, uint64_t time)
{
	size_t size = strlen(path) + 1;
	struct backing *backing = malloc(sizeof(*backing) + size);

	if (!backing)
		return NULL;
	*backing = (struct backing){ .references = 1,
				     .device = device,
				     .inode = inode,
				     .time = time,
				     .seen = time ?: kernel_clock_ns() };
	memcpy(backing->path, path, size);
	return backing;
}

void backing_release(struct backing *backing)
{
	if (backing && !--backing->references)
		free(backing);
}

void backing_note_shared(struct backing *backing)
{
	if (backing && ends_with(backing->path, DELETED))
		backing->inode = 0;
}

void mapping_set_deinit(mapping_set *set)
{
	vector_for_each(mapping, set)
		backing_release(mapping->backing);
	vector_deinit(set);
}

static size_t first_ending_after(const mapping_set *set, uint64_t address)
{
	return bisect(i, set->count, set->items[i].end > address);
}

const struct mapping *mapping_set_find(const mapping_set *set, uint64_t address)
{
	size_t i = first_ending_after(set, address);

	return i < set->count && set->items[i].start <= address ? &set->items[i] : NULL;
}

/* Puts @new, or nothing, in the place of [@start, @end). */
static int replace(mapping_set *set, uint64_t start, uint64_t end, const struct mapping *new)
{
	size_t first = first_ending_after(set, start), last = first, count = 0;
	struct mapping pieces[3];

	if (vector_reserve(set, ARRAY_SIZE(pieces)))
		return -ENOMEM;
	while (last < set->count && set->items[last].start < end)
		last++;

	if (first < last && set->items[first].start < start) {
		pieces[count] = set->items[first];
		pieces[count++].end = start;
	}
	if (new)
		pieces[count++] = *new;
	if (first < last && set->items[last - 1].end > end) {
		pieces[count] = set->items[last - 1];
		pieces[count].offset += end - pieces[count].start;
		pieces[count++].start = end;
	}

	for (size_t i = 0; i < count; i++)
		pieces[i].backing->references++;
	for (size_t i = first; i < last; i++)
		backing_release(set->items[i].backing);
	return vector_splice(set, first, last - first, pieces, count);
}

int mapping_set_add(mapping_set *set, const struct mapping *mapping)
{
	return replace(set, mapping->start, mapping->end, mapping);
}

int mapping_set_remove(mapping_set *set, uint64_t start, uint64_t end)
{
	return replace(set, start, end, NULL);
}

/* @set must have room. */
static void append_clipped(mapping_set *set, struct mapping mapping, uint64_t start, uint64_t end)
{
	mapping.offset += MAX(mapping.start, start) - mapping.start;
	mapping.start = MAX(mapping.start, start);
	mapping.end = MIN(mapping.end, end);
	if (mapping.start >= mapping.end)
		return;
	mapping.backing->references++;
	set->items[set->count++] = mapping;
}

int mapping_set_overlay(mapping_set *set, const mapping_set *top)
{
	mapping_set both = {};

	if (!top->count)
		return 0;

	/* Each of @top can split one in two. */
	if (vector_reserve(&both, set->count + (set->count ? 2 : 1) * top->count))
		return -ENOMEM;
	for (size_t gap = 0; gap <= top->count; gap++) {
		uint64_t start = gap ? top->items[gap - 1].end : 0;
		uint64_t end = gap < top->count ? top->items[gap].start : UINT64_MAX;

		for (size_t i = first_ending_after(set, start);
		     i < set->count && set->items[i].start < end; i++)
			append_clipped(&both, set->items[i], start, end);
		if (gap < top->count)
			append_clipped(&both, top->items[gap], 0, UINT64_MAX);
	}
	mapping_set_deinit(set);
	*set = both;
	return 0;
}

/* Reads a number and steps over the character that ends it. */
static uint64_t next_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

struct maps_line {
	char *text; /* as getline() wants it */
	size_t size;
	uint64_t start, end, offset, inode;
	dev_t device;
	bool is_code, is_shared;
	const char *path;
};

/* "START-END r-xp OFFSET MAJOR:MINOR INODE   PATH" */
static bool read_maps_line(FILE *maps, struct maps_line *line)
{
	*line = (struct maps_line){ line->text, line->size, .path = "" };
	if (getline(&line->text, &line->size, maps) <= 0)
		return false;

	char *rest = line->text;

	rest[strcspn(rest, "\n")] = '\0';
	line->start = next_number(&rest, 16);
	line->end = next_number(&rest, 16);
	if (strlen(rest) < strlen("r-xp "))
		return true;
	line->is_code = rest[2] == 'x' && line->start < line->end;
	line->is_shared = rest[3] == 's';
	rest += strlen("r-xp ");
	line->offset = next_number(&rest, 16);

	unsigned int major_number = next_number(&rest, 16);

	line->device = makedev(major_number, next_number(&rest, 16));
	line->inode = next_number(&rest, 10);
	line->path = rest + strspn(rest, " ");
	return true;
}

bool mapping_may_be_moved_code(const struct mapping *mapping, const struct mapping *old)
{
	const struct backing *backing = mapping->backing;
	bool is_huge = (mapping->start | mapping->end) % HUGE_PAGE_SIZE == 0 &&
		       ends_with(backing->path, DELETED);

	return (!backing->inode || is_huge) && old->backing->inode &&
	       old->backing->inode != backing->inode &&
	       mapping->end <= roundup(old->end, HUGE_PAGE_SIZE);
}

/*
 * To get huge pages, a program may copy its code into anonymous memory or a deleted file, and put
 * that where the code was. The mappings on both sides are then still of the program's file. This
 * returns the one that gives the right offset, or else @line.
 *
 * If all of the code was moved, those are the segments around it. In a program that is linked for
 * huge pages, they lie past holes, and each address is the same distance from its offset.
 */
static const struct maps_line *find_original(const struct maps_line *below,
					     const struct maps_line *line,
					     const struct maps_line *above)
{
	uint64_t hole_below = line->start - below->end, hole_above = above->start - line->end;
	uint64_t max_hole = line->start % HUGE_PAGE_SIZE ? 0 : HUGE_PAGE_SIZE - 1;

	if ((line->inode && !ends_with(line->path, DELETED)) || !below->inode || below->is_shared ||
	    below->inode != above->inode || below->device != above->device ||
	    (below->inode == line->inode && below->device == line->device))
		return line;
	if (!hole_below && below->is_code)
		return below;
	if (!hole_above && above->is_code)
		return above;
	return MAX(hole_below, hole_above) <= max_hole &&
			       below->offset - below->start == above->offset - above->start ?
		       below :
		       line;
}

static int add_maps_line(mapping_set *set, const struct maps_line *line,
			 const struct maps_line *source)
{
	struct mapping mapping = { line->start, line->end,
				   source->offset + (line->start - source->start),
				   backing_create(source->path, source->device, source->inode, 0) };

	if (source->is_shared)
		backing_note_shared(mapping.backing);

	int err = mapping.backing ? mapping_set_add(set, &mapping) : -ENOMEM;

	backing_release(mapping.backing);
	return err;
}

int mapping_set_read(mapping_set *set, uint32_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/maps", tid);

	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	struct maps_line below = {}, line = {}, above = {};
	int err = 0;

	if (!maps)
		return shortage_note(-errno);
	for (bool has_more = true; !err && has_more;) {
		struct maps_line spare = below;

		below = line;
		line = above;
		above = spare;
		has_more = read_maps_line(maps, &above);
		if (!has_more && !feof(maps))
			err = -errno;
		else if (line.is_code)
			err = add_maps_line(set, &line, find_original(&below, &line, &above));
	}
	free(below.text);
	free(line.text);
	free(above.text);
	return shortage_note(err);
}
