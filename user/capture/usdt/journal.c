// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/journal.h"

#include "base/text.h"
#include "base/util.h"
#include "user/capture/config/memory_budget.h"

/* These are libstacktap's limits. Only a mark's strings may be longer. */
#define MAX_KEY_LENGTH	 63
#define MAX_VALUE_LENGTH 255

void journal_deinit(struct journal *journal)
{
	vector_deinit(&journal->marks);
	vector_deinit(&journal->past_labels);
	interner_deinit(&journal->text);
	interner_deinit(&journal->notes);
	journal->lost = 0;
}

static int refuse(struct journal *journal)
{
	journal->lost++;
	return 0;
}

static int add_comment(struct journal *journal, const char *text)
{
	if (interner_count(&journal->notes) < MAX_NOTES)
		return interner_add(&journal->notes, text, strlen(text)) < 0 ? -ENOMEM : 0;
	return interner_find(&journal->notes, text, strlen(text)) < 0 ? refuse(journal) : 0;
}

/*
 * A note cannot pass for one of our own comments: none of those starts with "note", and newlines
 * are escaped.
 */
static int add_note(struct journal *journal, const struct program_event *event)
{
	AUTO_FREE char *raw = format_text("note %s: %s", event->name, event->value);
	char text[TEXT_ESCAPED_SIZE(sizeof("note : ") + MAX_KEY_LENGTH + MAX_VALUE_LENGTH)];

	if (!raw)
		return -ENOMEM;
	text_escape(text, sizeof(text), raw, TEXT_TERMINAL);
	return add_comment(journal, text);
}

static int add_entry(struct journal *journal, journal_entries *entries,
		     const struct program_event *event)
{
	size_t text = journal->text.bytes.count;
	size_t bytes = text + (journal->marks.count + journal->past_labels.count) *
				      sizeof(*entries->items);

	if (entries->count == MAX_JOURNAL_ENTRIES || text > MAX_JOURNAL_TEXT ||
	    bytes > memory_limit(MEMORY_JOURNAL, SIZE_MAX))
		return refuse(journal);

	int name = interner_add(&journal->text, event->name, strlen(event->name));
	int value = interner_add(&journal->text, event->value, strlen(event->value));
	struct journal_entry entry = { *event, name, value };

	entry.event.name = entry.event.value = NULL;
	return name < 0 || value < 0 ? -ENOMEM : vector_push(entries, entry);
}

int journal_add(struct journal *journal, const struct program_event *event)
{
	if (event->type == USDT_MARK)
		return add_entry(journal, &journal->marks, event);
	if (strlen(event->name) > MAX_KEY_LENGTH || strlen(event->value) > MAX_VALUE_LENGTH)
		return refuse(journal);
	if (event->type == USDT_NOTE)
		return add_note(journal, event);
	return add_entry(journal, &journal->past_labels, event);
}

struct program_event journal_event(const struct journal *journal, const struct journal_entry *entry)
{
	struct program_event event = entry->event;

	event.name = interner_data(&journal->text, entry->name);
	event.value = interner_data(&journal->text, entry->value);
	return event;
}

static int copy_entries(struct journal *journal, const struct journal *source,
			const journal_entries *entries)
{
	vector_for_each(entry, entries) {
		struct program_event event = journal_event(source, entry);

		if (journal_add(journal, &event))
			return -ENOMEM;
	}
	return 0;
}

int journal_copy(struct journal *journal, const struct journal *source)
{
	int err = copy_entries(journal, source, &source->marks);

	err = err ?: copy_entries(journal, source, &source->past_labels);
	for (size_t i = 0; !err && i < interner_count(&source->notes); i++)
		err = add_comment(journal, interner_data(&source->notes, i));
	journal->lost += source->lost;
	return err;
}
