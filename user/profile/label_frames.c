// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/label_frames.h"

#include "base/log.h"
#include "base/util.h"
#include "user/profile/label_text.h"
#include "user/profile/merge.h"
#include "user/profile/service.h"

struct framer {
	struct profile *profile;
	const char *unit;
	struct service_keys service_keys;
	id_list root, leaf;	  /* strings */
	struct hashmap locations; /* by key and name */
};

static int add_key(struct framer *framer, const char *flag, const char *start, size_t length,
		   id_list *keys)
{
	AUTO_FREE char *key = strndup(start, length);
	int index = key ? profile_add_string(framer->profile, key) : -ENOMEM;

	if (index < 0)
		return index;
	if (strcmp(key, SERVICE_LABEL) != 0 && !profile_has_label(framer->profile, key))
		log_warning("%s: no sample has the label '%s'", flag, key);
	return vector_push(keys, index);
}

static int add_keys(struct framer *framer, const char *flag, const string_list *lists,
		    id_list *keys)
{
	int err = 0;

	vector_for_each(list, lists)
		for (const char *at = *list; !err && *(at += strspn(at, ","));
		     at += strcspn(at, ","))
			err = add_key(framer, flag, at, strcspn(at, ","), keys);
	return err;
}

static int add_location(struct framer *framer, uint64_t identity, struct profile_function function)
{
	int index = profile_add_function(framer->profile, function);
	int location = index < 0 ? index : profile_add_location(framer->profile);

	if (location < 0)
		return location;
	framer->profile->locations.items[location].is_label = true;

	int err = profile_append_line(framer->profile, location,
				      (struct profile_line){ .function = index });

	return err ?: hashmap_put(&framer->locations, identity, location) ?: location;
}

/* Every sample has a service, whether or not it has that label. The caller frees the name. */
static char *frame_name(const struct framer *framer, const struct profile_sample *sample, int key)
{
	char workload[WORKLOAD_SIZE];

	if (key != framer->service_keys.service || sample_label(sample, key))
		return label_text(framer->profile, sample, key, framer->unit);

	const char *service = service_of(framer->profile, framer->service_keys, sample, workload);

	return strndup(*service ? service : NO_SERVICE, MAX_NAME_PART);
}

static int insert_frame(struct framer *framer, struct sample_draft *draft, size_t place,
			uint32_t key)
{
	struct profile_sample sample = profile_sample(framer->profile, draft->index);
	AUTO_FREE char *text = frame_name(framer, &sample, (int)key);
	int name = text ? profile_add_string(framer->profile, text) : -ENOMEM;

	if (name < 0)
		return name;

	uint64_t identity = (uint64_t)key << 32 | name;
	const struct hashmap_entry *known = hashmap_find(&framer->locations, identity);
	struct profile_function function = { .name = name, .file = key };
	int location = known ? (int)known->number : add_location(framer, identity, function);

	return location < 0 ? location : vector_splice(&draft->locations, place, 0, &location, 1);
}

static int add_frames(void *context, const struct profile *profile, struct sample_draft *draft)
{
	struct framer *framer = context;
	size_t depth = draft->locations.count;
	int err = 0;

	(void)profile;
	vector_for_each(key, &framer->root)
		err = err ?: insert_frame(framer, draft, depth, *key);
	vector_for_each(key, &framer->leaf)
		err = err ?: insert_frame(framer, draft, 0, *key);
	return err ?: 1;
}

int profile_add_label_frames(struct profile **profile, const struct label_frames *keys,
			     const char *unit)
{
	struct framer framer = { .profile = *profile, .unit = unit };
	int err = add_keys(&framer, "--tagroot", &keys->root, &framer.root);

	err = err ?: add_keys(&framer, "--tagleaf", &keys->leaf, &framer.leaf);
	framer.service_keys = service_keys_of(*profile);
	if (!err && (framer.root.count || framer.leaf.count))
		err = profile_rewrite(profile, add_frames, &framer);
	vector_deinit(&framer.root);
	vector_deinit(&framer.leaf);
	hashmap_deinit(&framer.locations);
	return err;
}
