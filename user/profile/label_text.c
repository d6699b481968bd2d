// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/label_text.h"

#include "base/util.h"
#include "user/profile/units.h"

/* Leaves a comma at the end. */
static int append(char_vector *text, const char *value)
{
	if (text->count > MAX_NAME_PART)
		return 0;

	size_t length = strnlen(value, MAX_NAME_PART - text->count);

	return vector_splice(text, text->count, 0, value, length) ?: vector_push(text, ',');
}

char *label_text(const struct profile *profile, const struct profile_sample *sample, int key,
		 const char *unit)
{
	const struct profile_label *end = sample->labels + sample->label_count;
	AUTO_VECTOR char_vector text = {};
	char number[QUANTITY_SIZE];
	int err = 0;

	for (const struct profile_label *label = sample->labels; !err && label < end; label++)
		if ((int)label->key == key && label->text)
			err = append(&text, profile_string(profile, label->text));
	for (const struct profile_label *label = sample->labels; !err && label < end; label++)
		if ((int)label->key == key && !label->text)
			err = append(&text,
				     format_quantity(number, label->number,
						     profile_string(profile, label->unit), unit));
	if (err || !text.count)
		return err ? NULL : strdup("");
	text.items[text.count - 1] = '\0';
	return TAKE(text.items);
}
