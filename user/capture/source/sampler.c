// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/source/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base/fs.h"
#include "user/capture/collect/published.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/capture/source/sources.h"
#include "user/capture/usdt/usdt_ring.h"
#include "user/kernel/bpf_ring.h"
#include "user/kernel/host.h"
#include "user/kernel/kernel_types.h"
#include "user/kernel/libbpf_setup.h"
#include "user/unwind/arena.h"

#include "bpf/sampler.skel.h"

#define SNAPSHOTS_PER_SECOND 250

/* Without being told a size, allow for a second of samples that are all different. */
#define MIN_MAP_ENTRIES	  8192
#define MAX_MAP_ENTRIES	  (1 << 20)
#define RING_SIZE_PER_CPU (256 * KIB)
#define SLOW_RING_SIZE	  (2 * MIB)
#define MIN_RING_SIZE	  (8 * MIB)
#define MAX_RING_SIZE	  (32 * MIB)

/*
 * Smaller ones have nothing to spare for the reserves of count.bpf.h. The least budget has these.
 */
#define ENTRIES_FOR_RESERVE   2048
#define RING_SIZE_FOR_RESERVE MIB

/* The kernel skips ticks that land in a map operation, so keep each one short. */
#define DRAIN_BATCH 256

_Static_assert(sizeof(struct snapshot_record) + SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE <
		       BPF_RING_MAX_RECORD,
	       "the largest record can wrap around the ring");

struct sampler {
	struct sampler_bpf *bpf;
	int kernel_types;
	struct bpf_ring ring;
	size_t ring_size;
	record_fn *on_record;
	void *context;
	void *arena;
	size_t arena_size, piece_size, pieces; /* each piece is a map */
	size_t possible_cpus;
	uint64_t memory; /* once known: the maps are allocated up front */
	struct sampler_counters *per_cpu;
};

static void configure_unwinding(enum unwind_method method, struct sampler_config *config)
{
	if (config->user_stacks && method == UNWIND_AUTO && host_may_freeze()) {
		log_warning(
			"reading user stacks can freeze this kernel, so only frame pointers are followed; upgrade it, or take the risk with --unwind tables");
		method = UNWIND_FP;
	}
	config->frame_pointers_only = method == UNWIND_FP;
	config->walk_in_kernel = method != UNWIND_SNAPSHOT && host_can_walk_in_kernel();
	config->has_runtimes =
		config->walk_in_kernel && !config->frame_pointers_only && host_can_tail_call();
	config->snapshot_interval =
		config->walk_in_kernel ? NSEC_PER_SEC / SNAPSHOTS_PER_SECOND : 0;
}

/* Labels are read from user memory even where no user stack is. */
static bool may_read_labels(const struct capture_options *options,
			    const struct sampler_config *config)
{
	return !published_is_dropped(options, NULL) && !config->frame_pointers_only &&
	       (config->user_stacks || options->unwind == UNWIND_TABLES || !host_may_freeze()) &&
	       (config->walk_in_kernel || host_can_walk_in_kernel());
}

static void configure(struct sampler *sampler, const struct capture_options *options,
		      const struct filter *filter)
{
	struct sampler_config *config = &sampler->bpf->rodata_config->config;
	uint64_t *generation = (uint64_t *)&sampler->bpf->bss->generation;

	filter_configure(filter, config);
	bpf_program__set_autoload(sampler->bpf->progs.stacktap_family, config->with_children);
	config->started = kernel_clock_ns();
	config->mode = options->mode;
	config->period = capture_period(options);
	config->max_samples = options->max_samples;
	config->page_shift = __builtin_ctz(getpagesize());
	config->max_chain = host_max_chain();
	config->keep_cpu = options->task_labels & 1U << LABEL_CPU;
	config->keep_cmdline = options->task_labels & 1U << LABEL_CMDLINE &&
			       (options->unwind == UNWIND_TABLES || !host_may_freeze());
	config->is_paced = options->max_cpu > 0;
	config->keep_time = options->timeline;
	config->kernel_stacks = !options->user_only;
	config->user_stacks = !options->kernel_only;
	sampler_set_stride(sampler, 1);
	configure_unwinding(options->unwind, config);

	/* A probe must be set before its file's code runs, which only perf can tell in time. */
	config->lists_mappings = config->walk_in_kernel && !capture_has_probes(options);
	config->read_labels = may_read_labels(options, config);

	/* A secret salt, so that no program can aim its stacks at another's ids. */
	if (getrandom(generation, sizeof(*generation), GRND_NONBLOCK) < 0)
		*generation = config->started;
}

static void size_slots(struct sampler_bpf *bpf, uint32_t slots)
{
	bpf_map__set_max_entries(bpf->maps.scratch, slots);
	bpf_map__set_max_entries(bpf->maps.sample_counters, slots);
	bpf_map__set_max_entries(bpf->maps.walk_caches, slots);
	bpf_map__set_max_entries(bpf->maps.label_readers, slots);
}

static size_t default_entries(const struct capture_options *options)
{
	size_t rate = capture_cpus(options) * options->frequency;

	/* The counts are drained when half full, which at the lowest rates takes over a minute. */
	if (capture_is_slow(options))
		return MIN(MAX(rate * 2 * 60, ENTRIES_FOR_RESERVE), MIN_MAP_ENTRIES);
	return MIN(MAX(rate, MIN_MAP_ENTRIES), MAX_MAP_ENTRIES);
}

static void size_maps(struct sampler *sampler, const struct capture_options *options)
{
	const struct target *target = &options->target;
	size_t cpus = capture_cpus(options);
	size_t entries = default_entries(options);
	size_t least_ring = capture_is_slow(options) ? SLOW_RING_SIZE : MIN_RING_SIZE;
	size_t ring_size = MIN(MAX(cpus * RING_SIZE_PER_CPU, least_ring), MAX_RING_SIZE);
	typeof(sampler->bpf->maps) *maps = &sampler->bpf->maps;
	struct source_sizes needed = sources_sizes(options);

	entries = MAX(entries, needed.map_entries);
	ring_size = MAX(ring_size, MIN(needed.ring_size, MAX_RING_SIZE));
	entries = options->map_entries ?: memory_limit(MEMORY_MAP_ENTRIES, entries);
	ring_size = sampler->bpf->rodata_config->config.walk_in_kernel ? ring_size : MAX_RING_SIZE;
	ring_size = options->ring_size ?: memory_limit(MEMORY_RING, ring_size);
	for (sampler->ring_size = getpagesize(); sampler->ring_size < ring_size;)
		sampler->ring_size *= 2;
	sampler->bpf->rodata_config->config.ring_size = sampler->ring_size;
	sampler->bpf->rodata_config->config.map_entries = entries;
	sampler->bpf->rodata_config->config.has_reserves =
		entries >= ENTRIES_FOR_RESERVE && sampler->ring_size >= RING_SIZE_FOR_RESERVE;
	sampler->arena_size = options->table_memory;

	/* Under a budget, profiles would take the room that the arena had yet to grow into. */
	sampler->piece_size = capture_is_slow(options) && !memory_has_budget() ?
				      sampler->arena_size / ARENA_PIECES :
				      sampler->arena_size;
	sampler->bpf->rodata_config->config.piece_cells =
		sampler->piece_size / sizeof(union unwind_cell);

	bpf_map__set_max_entries(maps->even_counts, entries);
	bpf_map__set_max_entries(maps->odd_counts, entries);
	bpf_map__set_max_entries(maps->ring, sampler->ring_size);
	bpf_map__set_max_entries(maps->cells, sampler->piece_size / sizeof(union unwind_cell));
	bpf_map__set_max_entries(maps->tables, arena_max_tables(sampler->arena_size));
	if (!sampler->bpf->rodata_config->config.read_labels)
		bpf_map__set_max_entries(maps->publishers, 1);
	bpf_map__set_max_entries(maps->chosen_ids,
				 1 + target->pids.count + target->tids.count + target->cpus.count);
	if (target->with_children)
		bpf_map__set_max_entries(maps->family, MAX_PIDS / FAMILY_ROW);
	bpf_map__set_max_entries(maps->chosen_comms,
				 1 + target->comms.count + target->excluded_comms.count);
}

static int pass_record(void *context, const void *record, size_t size)
{
	struct sampler *sampler = context;

	return sampler->on_record(sampler->context, record, size);
}

static int add_piece(struct sampler *sampler, int map)
{
	void *place = (char *)sampler->arena + sampler->pieces * sampler->piece_size;

	if (mmap(place, sampler->piece_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, map,
		 0) != place)
		return -errno;
	sampler->pieces++;

	/* No worker reads it, and each would pay to copy and drop its page tables. */
	madvise(place, sampler->piece_size, MADV_DONTFORK);
	return 0;
}

static int map_memory(struct sampler *sampler)
{
	void *arena =
		mmap(NULL, sampler->arena_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (arena == MAP_FAILED)
		return -errno;
	sampler->arena = arena;

	int cpus = libbpf_num_possible_cpus();
	int err = add_piece(sampler, bpf_map__fd(sampler->bpf->maps.cells)) ?:
			  bpf_ring_map(&sampler->ring, sampler_ring_fd(sampler));

	if (err)
		return err;
	if (cpus <= 0)
		return -ENODEV;
	sampler->possible_cpus = cpus;
	sampler->per_cpu = calloc(cpus, sizeof(*sampler->per_cpu));
	return sampler->per_cpu ? 0 : -ENOMEM;
}

/* It is relocated against an excerpt of the kernel's types, or failing that against them all. */
static struct sampler_bpf *open_program(struct sampler *sampler)
{
	AUTO_CLOSE int types = memfd_create("kernel types", MFD_CLOEXEC);
	struct fd_path path = fd_path(types);

	LIBBPF_OPTS(bpf_object_open_opts, excerpt, .btf_custom_path = path.text);
	struct sampler_bpf *bpf = sampler_bpf__open_opts(&excerpt);

	if (bpf && !access(path.text, R_OK) &&
	    !kernel_types_write(bpf_object__btf(bpf->obj), types)) {
		sampler->kernel_types = take_fd(&types);
		return bpf;
	}
	sampler_bpf__destroy(bpf);
	return sampler_bpf__open();
}

static int follow_family(struct sampler_bpf *bpf, struct filter *filter)
{
	if (!filter->target->with_children)
		return 0;
	bpf->links.stacktap_family = bpf_program__attach(bpf->progs.stacktap_family);

	int err = bpf->links.stacktap_family ?
			  family_init(&filter->family, bpf_map__fd(bpf->maps.family),
				      &filter->target->pids) :
			  -errno;

	return err ? log_error(err, "cannot follow the children: %m; use --cgroup") : 0;
}

static int load(struct sampler *sampler, const struct capture_options *options,
		struct filter *filter)
{
	libbpf_setup();
	sampler->bpf = open_program(sampler);
	if (!sampler->bpf)
		return -ENOMEM;
	configure(sampler, options, filter);
	size_maps(sampler, options);
	size_slots(sampler->bpf, mode_slots(options));
	usdt_ring_configure(sampler->bpf->obj, options->wants_events);

	int err = sources_configure(sampler->bpf, options);

	if (err)
		return err;
	err = sampler_bpf__load(sampler->bpf) ?: map_memory(sampler);
	if (err)
		return report_load_failure(err, "--table-memory, --ring-size or --map-entries");
	return filter_fill_maps(filter, bpf_map__fd(sampler->bpf->maps.chosen_ids),
				bpf_map__fd(sampler->bpf->maps.chosen_comms),
				sampler_cgroups_fd(sampler)) ?: follow_family(sampler->bpf, filter);
}

int sampler_create(const struct capture_options *options, struct filter *filter,
		   record_fn *on_record, void *context, struct sampler **sampler)
{
	struct sampler *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct sampler){ .kernel_types = -1, .on_record = on_record, .context = context };

	int err = load(new, options, filter);

	if (err)
		sampler_destroy(new);
	else
		*sampler = new;
	return err;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	bpf_ring_unmap(&sampler->ring);
	if (sampler->arena)
		munmap(sampler->arena, sampler->arena_size);
	sampler_bpf__destroy(sampler->bpf);
	cleanup_close(&sampler->kernel_types);
	free(sampler->per_cpu);
	free(sampler);
}

const struct bpf_object *sampler_object(const struct sampler *sampler)
{
	return sampler->bpf->obj;
}

struct sampler_bpf *sampler_skeleton(const struct sampler *sampler)
{
	return sampler->bpf;
}

int sampler_program_fd(const struct sampler *sampler)
{
	const struct sampler_bpf *bpf = sampler->bpf;
	uint32_t mode = bpf->rodata_config->config.mode;

	if (mode == MODE_EVENT)
		return bpf_program__fd(bpf->progs.stacktap_counter);
	return bpf_program__fd(mode == MODE_WALL ? bpf->progs.stacktap_wall :
						   bpf->progs.stacktap_tick);
}

int sampler_cgroups_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.chosen_cgroups);
}

void sampler_set_cgroups(struct sampler *sampler, const struct filter *filter)
{
	size_t index = 0;

	/* A cgroup's id is the number of its folder's inode. */
	for (int group = 0; group < CGROUP_GROUPS; group++)
		for (uint32_t i = 0; i < filter->cgroups[group]; i++, index++)
			sampler->bpf->bss->cgroup_choices[index] =
				(struct cgroup_choice){ filter->chosen[index].inode, 1U << group };
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.ring);
}

int sampler_read_ring(struct sampler *sampler)
{
	return bpf_ring_read(&sampler->ring, pass_record, sampler);
}

void sampler_set_stride(struct sampler *sampler, uint32_t stride)
{
	sampler->bpf->bss->stride = stride;
}

uint32_t sampler_flip(struct sampler *sampler)
{
	return __atomic_fetch_add(&sampler->bpf->bss->generation, 1, __ATOMIC_SEQ_CST);
}

int sampler_drain(struct sampler *sampler, uint32_t generation, count_fn *on_count, void *context)
{
	int map = bpf_map__fd(generation % 2 ? sampler->bpf->maps.odd_counts :
					       sampler->bpf->maps.even_counts);
	struct sample_key keys[DRAIN_BATCH];
	struct weight counts[DRAIN_BATCH];
	uint32_t position = 0;

	for (int status = 0; status != -ENOENT;) {
		uint32_t found = DRAIN_BATCH;

		status = bpf_map_lookup_and_delete_batch(map, &position, &position, keys, counts,
							 &found, NULL);
		if (status && status != -ENOENT)
			return log_error(status, "cannot read the counts: %m");
		for (uint32_t i = 0; i < found; i++) {
			int err = on_count(context, generation, &keys[i], &counts[i]);

			if (err)
				return err;
		}
	}
	sampler->bpf->bss->keys_held[generation % 2] = 0;
	return 0;
}

static int add_counters(struct sampler *sampler, uint32_t slot, struct sampler_counters *counters)
{
	int err = bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.sample_counters), &slot,
				      sampler->per_cpu);

	if (err)
		return log_error(err, "cannot read the counters: %m");
	for (const struct sampler_counters *cpu = sampler->per_cpu;
	     cpu < sampler->per_cpu + sampler->possible_cpus; cpu++) {
		counters->taken += cpu->taken;
		for (int status = 0; status < COUNTED_STATUSES; status++)
			counters->counted[status] += cpu->counted[status];
		counters->keys += cpu->keys;
		counters->lost_ring_full += cpu->lost_ring_full;
		counters->lost_map_full += cpu->lost_map_full;
		counters->lost_time += cpu->lost_time;
		counters->snapshots_refused += cpu->snapshots_refused;
		counters->run_time += cpu->run_time;
	}
	return 0;
}

int sampler_counters(struct sampler *sampler, struct sampler_counters *counters)
{
	int err = 0;

	*counters = (struct sampler_counters){};
	for (uint32_t slot = 0; slot < bpf_map__max_entries(sampler->bpf->maps.sample_counters);
	     slot++)
		err = err ?: add_counters(sampler, slot, counters);
	return err;
}

size_t sampler_map_entries(const struct sampler *sampler)
{
	return bpf_map__max_entries(sampler->bpf->maps.even_counts);
}

uint64_t sampler_time(const struct sampler *sampler)
{
	struct bpf_program *program;
	uint64_t time = 0;

	bpf_object__for_each_program(program, sampler->bpf->obj)
		time += bpf_program__autoload(program) ?
				bpf_fd_info(bpf_program__fd(program), "run_time_ns:") :
				0;
	return time;
}

uint64_t sampler_memory(struct sampler *sampler)
{
	const struct bpf_map *map;
	size_t grown = (sampler->pieces - 1) * sampler->piece_size;

	if (sampler->memory)
		return sampler->memory + grown;

	/* Kernels before 6.4 report nothing for a ring. */
	bpf_object__for_each_map(map, sampler->bpf->obj)
		sampler->memory += map == sampler->bpf->maps.ring ?
					   sampler->ring_size :
					   bpf_fd_info(bpf_map__fd(map), "memlock:");
	return sampler->memory + grown;
}

bool sampler_has_runtimes(const struct sampler *sampler)
{
	return sampler->bpf->rodata_config->config.has_runtimes;
}

bool sampler_lists_mappings(const struct sampler *sampler)
{
	return sampler->bpf->rodata_config->config.lists_mappings;
}

int sampler_kernel_types(const struct sampler *sampler)
{
	return sampler->kernel_types;
}

static void set_entry(const struct bpf_map *map, const void *key, const void *entry)
{
	if (entry)
		bpf_map_update_elem(bpf_map__fd(map), key, entry, BPF_ANY);
	else
		bpf_map_delete_elem(bpf_map__fd(map), key);
}

/* A new epoch makes the program forget what it has cached about files. */
void sampler_set_label_file(struct sampler *sampler, uint32_t file, const struct label_file *entry)
{
	set_entry(sampler->bpf->maps.label_files, &file, entry);
	sampler->bpf->bss->epoch++;
}

void sampler_set_interpreter(struct sampler *sampler, uint32_t file,
			     const struct interpreter_entry *entry)
{
	set_entry(sampler->bpf->maps.interpreters, &file, entry);
	sampler->bpf->bss->epoch++;
}

void sampler_set_process(struct sampler *sampler, const struct process_key *key,
			 const struct process_entry *entry)
{
	set_entry(sampler->bpf->maps.process_entries, key, entry);
}

void *sampler_arena(const struct sampler *sampler)
{
	return sampler->arena;
}

bool sampler_can_grow_arena(const struct sampler *sampler)
{
	return sampler->piece_size < sampler->arena_size;
}

bool sampler_grow_arena(struct sampler *sampler)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	uint32_t index = sampler->pieces - 1;
	AUTO_CLOSE int map = bpf_map_create(
		BPF_MAP_TYPE_ARRAY, "more_cells", sizeof(uint32_t), sizeof(union unwind_cell),
		sampler->bpf->rodata_config->config.piece_cells, &options);

	return map >= 0 &&
	       !bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.more_cells), &index, &map,
				    BPF_ANY) &&
	       !add_piece(sampler, map);
}

void sampler_set_file(struct sampler *sampler, const struct file_key *key, uint32_t id)
{
	bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.file_ids), key, &id, BPF_NOEXIST);
}

void sampler_filter_files(struct sampler *sampler, bool (*keep)(void *context, uint32_t id),
			  void *context)
{
	int map = bpf_map__fd(sampler->bpf->maps.file_ids);
	struct file_key keys[DRAIN_BATCH];
	uint32_t ids[DRAIN_BATCH], position = 0;

	for (int status = 0; !status;) {
		uint32_t found = DRAIN_BATCH;

		status = bpf_map_lookup_batch(map, &position, &position, keys, ids, &found, NULL);
		for (uint32_t i = 0; (!status || status == -ENOENT) && i < found; i++)
			if (!keep(context, ids[i]))
				bpf_map_delete_elem(map, &keys[i]);
	}
}

void sampler_set_table(struct sampler *sampler, uint64_t chunk, const struct unwind_table *table)
{
	bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.tables), &chunk, table, BPF_ANY);
}

void sampler_remove_table(struct sampler *sampler, uint64_t chunk)
{
	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.tables), &chunk);
}
