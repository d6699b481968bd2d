// SPDX-License-Identifier: BSD-2-Clause
/*
 * A map can have millions of entries, so we do not load it. We keep a sorted array of "probes",
 * which here are just addresses to watch: one for each address that is asked about, and one for
 * each span of the old index. Each probe has a span around it.
 *
 * The file's entries are then read in order. An entry that covers a probe becomes that probe's
 * entry and span. An entry that only overlaps a probe's span makes the span shorter. The spans that
 * are left at the end are the new index.
 */
#include "symbolize/jit_map.h"

#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/util.h"

/* This much is hashed at each end of the part that has been read, to detect a rewritten file. */
#define HASHED_SIZE (4 * KIB)

struct probe {
	uint64_t address;
	size_t first_query, query_count;
	struct jit_span span;
};

struct answer {
	struct jit_entry entry; /* of size 0 for none */
	bool is_settled;	/* no entry before the bookmark can change it */
	bool is_doubtful;	/* the query may be about the entry that it has replaced */
};

struct search {
	const struct jit_format *format;
	const struct jit_query *queries;
	size_t count;
	struct answer *answers; /* one for each query */
	VECTOR(struct probe) probes;
	struct hashmap origins; /* the id of code that has moved -> index in ->loads, or NOT_SEEN */
	VECTOR(struct jit_entry) loads;
	struct file_window file;
};

#define NOT_SEEN UINT64_MAX

static const struct jit_span everything = { .end = UINT64_MAX };

static uint64_t hash_ends(struct file_window *file, uint64_t size)
{
	size_t length = MIN(size, HASHED_SIZE);
	struct cursor head = file_window_at(file, 0, length);
	uint64_t hash = XXH3_64bits(head.at, head.left);
	struct cursor tail = file_window_at(file, size - length, length);

	return XXH3_64bits_withSeed(tail.at, tail.left, hash);
}

static bool is_continued(struct file_window *file, const struct jit_bookmark *old,
			 const struct jit_bookmark *now)
{
	bool has_grown = now->size > old->size;
	bool is_untouched = now->size == old->size && now->modified == old->modified;

	return now->inode == old->inode && (has_grown || is_untouched) &&
	       hash_ends(file, old->offset) == old->hash;
}

static const struct jit_span *find_span(const struct jit_index *index, uint64_t address)
{
	const struct jit_span *spans = index->spans.items;
	size_t found = bisect(i, index->spans.count, spans[i].end > address);

	return found < index->spans.count && spans[found].start <= address ? &spans[found] : NULL;
}

static bool is_surely_before(const struct search *search, const struct jit_entry *entry,
			     struct jit_query query)
{
	query.time -= query.time_slack;
	query.map_size -= query.size_slack;
	return search->format->is_before(entry, &query);
}

static int compare_probes(const void *left, const void *right)
{
	return COMPARE(((const struct probe *)left)->address,
		       ((const struct probe *)right)->address);
}

static int probe_queries(struct search *search, const struct jit_index *index)
{
	for (size_t i = 0; i < search->count; i++) {
		const struct jit_query *query = &search->queries[i];
		const struct jit_span *span = find_span(index, query->address);
		struct probe probe = { query->address, i, 0, span ? *span : everything };

		if (span && is_surely_before(search, &span->entry, *query))
			search->answers[i] = (struct answer){ span->entry, .is_settled = true };
		if ((!i || query->address != query[-1].address) &&
		    vector_push(&search->probes, probe))
			return -ENOMEM;
		search->probes.items[search->probes.count - 1].query_count++;
	}
	return 0;
}

static int place_probes(struct search *search, const struct jit_index *index)
{
	int err = probe_queries(search, index);

	for (size_t i = 0; !err && index->spans.count <= MAX_JIT_SPANS && i < index->spans.count;
	     i++) {
		const struct jit_span *span = &index->spans.items[i];

		err = vector_push(&search->probes, (struct probe){ span->start, .span = *span });
	}
	vector_sort(&search->probes, compare_probes);
	return err;
}

static void cover(struct search *search, struct probe *probe, const struct jit_entry *entry)
{
	probe->span = (struct jit_span){ entry->start, entry->start + entry->size, *entry };
	for (size_t i = probe->first_query; i < probe->first_query + probe->query_count; i++) {
		struct answer *answer = &search->answers[i];
		bool is_sure = is_surely_before(search, entry, search->queries[i]);

		/* An entry in the slack settles nothing, since it matters what came before it. */
		if (search->format->is_before(entry, &search->queries[i]))
			*answer = (struct answer){ *entry, is_sure || answer->is_settled,
						   !is_sure && answer->entry.size };
		else if (!answer->entry.size)
			answer->entry = *entry;
	}
}

/* This shortens only the nearest span on each side. make_index() then fixes the spans beyond. */
static void on_entry(void *context, const struct jit_entry *entry)
{
	struct search *search = context;
	struct probe *probes = search->probes.items;
	size_t count = search->probes.count;
	uint64_t end = entry->start + entry->size;

	if (end <= entry->start)
		return;

	size_t next = bisect(i, count, probes[i].address >= entry->start);

	if (next)
		probes[next - 1].span.end = MIN(probes[next - 1].span.end, entry->start);
	for (; next < count && probes[next].address < end; next++)
		cover(search, &probes[next], entry);
	if (next < count)
		probes[next].span.start = MAX(probes[next].span.start, end);
}

static uint64_t scan(struct search *search, uint64_t offset, jit_entry_fn *visit)
{
	search->file.reads_ahead = true;
	offset = search->format->scan(&search->file, offset, visit, search);
	search->file.reads_ahead = false;
	return offset;
}

static bool is_settled(const struct search *search)
{
	for (size_t i = 0; i < search->count; i++)
		if (!search->answers[i].is_settled)
			return false;
	return true;
}

/* Returns the offset up to which the file has been read. */
static uint64_t read_entries(struct search *search, uint64_t resume)
{
	if (resume) {
		resume = scan(search, resume, on_entry);
		if (is_settled(search))
			return resume;
	}
	memset(search->answers, 0, search->count * sizeof(*search->answers));
	vector_for_each(probe, &search->probes)
		probe->span = everything;
	return scan(search, 0, on_entry);
}

static void on_origin(void *context, const struct jit_entry *entry)
{
	struct search *search = context;
	struct hashmap_entry *origin = hashmap_find(&search->origins, entry->id);

	if (origin && origin->number == NOT_SEEN && !entry->has_moved &&
	    !vector_push(&search->loads, *entry))
		origin->number = search->loads.count - 1;
}

static void want_origin(struct search *search, struct jit_entry *entry)
{
	if (entry->has_moved)
		hashmap_put(&search->origins, entry->id, NOT_SEEN);
}

/* Gives a moved entry its original's name and lines. If there is no original, it has no name. */
static void take_origin(struct search *search, struct jit_entry *entry)
{
	const struct hashmap_entry *origin = hashmap_find(&search->origins, entry->id);

	if (entry->has_moved && origin && origin->number < search->loads.count) {
		entry->record = search->loads.items[origin->number].record;
		entry->lines = search->loads.items[origin->number].lines;
	}
	entry->has_moved = false;
}

static void for_each_entry(struct search *search,
			   void (*visit)(struct search *search, struct jit_entry *entry))
{
	for (size_t i = 0; i < search->count; i++)
		visit(search, &search->answers[i].entry);
	vector_for_each(probe, &search->probes)
		visit(search, &probe->span.entry);
}

/*
 * This reads the file again, since remembering every load in case it moves takes too much memory.
 */
static void follow_moves(struct search *search)
{
	for_each_entry(search, want_origin);
	if (search->origins.count)
		scan(search, 0, on_origin);
	for_each_entry(search, take_origin);
}

static int make_index(struct search *search, struct jit_index *index)
{
	struct probe *probes = search->probes.items;
	uint64_t start = 0;

	for (size_t i = search->probes.count; i > 1; i--)
		probes[i - 2].span.end = MIN(probes[i - 2].span.end, probes[i - 1].span.end);
	index->spans.count = 0;
	vector_for_each(probe, &search->probes) {
		struct jit_span span = probe->span;

		span.start = MAX(span.start, start);
		if (span.start >= span.end)
			continue;
		if (vector_push(&index->spans, span))
			return -ENOMEM;
		start = span.end;
	}
	return 0;
}

static int report(struct search *search, jit_symbol_fn *on_symbol, void *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < search->count; i++) {
		const struct jit_entry *entry = &search->answers[i].entry;
		struct jit_symbol symbol = {};

		if (!entry->size || search->answers[i].is_doubtful ||
		    !search->format->describe(&search->file, entry, search->queries[i].address,
					      &symbol) ||
		    !symbol.raw_name[0])
			continue;
		jit_symbol_tidy(&symbol);
		err = on_symbol(context, i, &symbol);
	}
	return err;
}

static int update_index(struct search *search, struct jit_index *index)
{
	struct stat status;

	if (fstat(search->file.fd, &status))
		return -errno;

	struct jit_bookmark now = { .inode = status.st_ino,
				    .size = status.st_size,
				    .modified = timespec_ns(status.st_mtim) };

	search->file.size = now.size;
	if (!is_continued(&search->file, &index->bookmark, &now))
		index->bookmark.offset = index->spans.count = 0;
	if (place_probes(search, index))
		return -ENOMEM;
	now.offset = read_entries(search, index->bookmark.offset);
	now.hash = hash_ends(&search->file, now.offset);
	follow_moves(search);
	index->bookmark = now;
	return make_index(search, index);
}

int jit_map_resolve(int fd, const struct jit_format *format, struct jit_index *index,
		    const struct jit_query *queries, size_t count, jit_symbol_fn *on_symbol,
		    void *context)
{
	AUTO_FREE struct answer *answers = calloc(count + 1, sizeof(*answers));
	struct search search = { format, queries, count, answers, .file.fd = fd };
	int err = answers ? update_index(&search, index) : -ENOMEM;

	err = err ?: report(&search, on_symbol, context);
	vector_deinit(&search.probes);
	hashmap_deinit(&search.origins);
	vector_deinit(&search.loads);
	return err;
}
