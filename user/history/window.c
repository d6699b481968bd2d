// SPDX-License-Identifier: BSD-2-Clause
#include "user/history/window.h"

#include "base/clock.h"
#include "base/json_text.h"
#include "user/profile/service.h"

/* More than a chart has colours, since a service need not be among the busiest in every window. */
#define MAX_SERVICES 12

#define MAX_NAME 200

/* Processes and functions are by the profile's strings. In each list, index 0 stands for none. */
struct tally {
	int64_t *processes, *functions, *services;
	struct interner service_names;
	json_int_t total;
};

/* The string with the most, or 0. String 0 gathers the samples that have no name. */
static uint32_t largest(const int64_t *amounts, size_t count)
{
	uint32_t best = 0;

	for (uint32_t i = 1; i < count; i++)
		if (amounts[i] > (best ? amounts[best] : 0))
			best = i;
	return best;
}

static json_t *shortened(const char *whole)
{
	char text[MAX_NAME];

	text_escape(text, sizeof(text), whole, TEXT_DATA);
	return json_string(text);
}

static json_t *short_text(const struct profile *profile, uint32_t string)
{
	return shortened(profile_string(profile, string));
}

static json_t *take_services(struct tally *tally)
{
	json_auto_t *services = json_object();
	size_t count = interner_count(&tally->service_names);

	for (uint32_t i = 0, name; i < MAX_SERVICES && (name = largest(tally->services, count));
	     i++) {
		json_auto_t *key = shortened(interner_data(&tally->service_names, name));

		if (json_object_set_new(services, json_string_value(key),
					json_integer(tally->services[name])))
			return NULL;
		tally->services[name] = 0;
	}
	return TAKE(services);
}

static int add_up(const struct profile *profile, size_t type, struct tally *tally)
{
	struct service_keys keys = service_keys_of(profile);
	char workload[WORKLOAD_SIZE];

	if (interner_add(&tally->service_names, "", 0) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);
		const struct profile_label *process = sample_label(&sample, keys.process);
		const struct profile_location *leaf =
			sample.depth ? &profile->locations.items[*sample.locations] : NULL;
		const char *name = service_of(profile, keys, &sample, workload);
		int service = interner_add(&tally->service_names, name, strlen(name));
		int64_t value = sample.values[type];

		if (service < 0)
			return service;
		tally->total += value;
		tally->processes[process ? process->text : 0] += value;
		tally->functions[leaf && leaf->line_count ? profile_frame_name(profile, leaf, 0) :
							    0] += value;
		tally->services[service] += value;
	}
	return 0;
}

static void tally_deinit(struct tally *tally)
{
	interner_deinit(&tally->service_names);
}

int window_summarize(struct window *window, const struct profile *profile, size_t type,
		     const char *name, const struct stat *status)
{
	size_t count = interner_count(&profile->strings);
	AUTO_FREE int64_t *amounts =
		calloc(2 * count + 1 + profile_sample_count(profile), sizeof(*amounts));

	if (!amounts)
		return -ENOMEM;

	CLEANUP(tally_deinit)
	struct tally tally = { .processes = amounts,
			       .functions = amounts + count,
			       .services = amounts + 2 * count };

	if (add_up(profile, type, &tally))
		return -ENOMEM;

	uint32_t process = largest(tally.processes, count),
		 function = largest(tally.functions, count);
	json_t *json = json_pack(
		"{so sI sI sI sI so so sI s[oI] s[oI] so}", "name", json_text(name), "size",
		(json_int_t)status->st_size, "modified", (json_int_t)timespec_ns(status->st_mtim),
		"time", (json_int_t)profile->time, "duration", (json_int_t)profile->duration,
		"type", short_text(profile, profile->sample_types.items[type].type), "unit",
		short_text(profile, profile->sample_types.items[type].unit), "total", tally.total,
		"process", short_text(profile, process), (json_int_t)tally.processes[process],
		"function", short_text(profile, function), (json_int_t)tally.functions[function],
		"services", take_services(&tally));

	return window_from_json(window, json) ? 0 : -ENOMEM;
}

bool window_from_json(struct window *window, json_t *json)
{
	*window = (struct window){ .json = json };
	if (json_unpack(json, "{ss sI sI sI sI ss ss sI s[sI] s[sI] so}", "name", &window->name,
			"size", &window->size, "modified", &window->modified, "time", &window->time,
			"duration", &window->duration, "type", &window->type, "unit", &window->unit,
			"total", &window->total, "process", &window->process,
			&window->process_total, "function", &window->function,
			&window->function_total, "services", &window->services) ||
	    !json_is_object(window->services)) {
		window_deinit(window);
		return false;
	}
	window->time = MAX(window->time, 0);
	window->duration = MIN(MAX(window->duration, 0), INT64_MAX - window->time);
	window->end = window->time + window->duration;
	return true;
}

bool window_is_current(const struct window *window, const struct stat *status)
{
	return window->size == status->st_size &&
	       window->modified == (json_int_t)timespec_ns(status->st_mtim);
}

bool window_is_level(const struct window *window)
{
	return starts_with(window->type, "inuse_");
}

double window_load(const struct window *window)
{
	return (double)window->total /
	       (window_is_level(window) || !window->duration ? 1 : to_seconds(window->duration));
}

void window_deinit(struct window *window)
{
	json_decref(window->json);
	*window = (struct window){};
}
