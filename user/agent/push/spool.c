// SPDX-License-Identifier: BSD-2-Clause
/*
 * Entries are never synced, since that would cost a disk write for each service in each window. A
 * checksum finds the entries that a power cut has damaged.
 */
#include "user/agent/push/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/fs.h"
#include "base/os/safe_path.h"
#include "base/text.h"

#define LOCK_NAME  "lock"
#define DRAFT_NAME "draft"
#define ENDING	   ".request"
#define NAME_SIZE  64

/* The last character is the format's version. */
#define MAGIC "stspool1"

/* Counting whole blocks bounds the number of entries as well. */
#define BLOCK_SIZE (4 * KIB)

/* Twice the largest that is written. */
#define MAX_REQUEST (4 * MIB)

/* A smaller step could be just a delay between the reads of the two clocks. */
#define MIN_CLOCK_STEP ((int64_t)NSEC_PER_SEC)

struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t size, crc;
};

/* This changes only when the clock is set, since NTP slews both clocks alike. */
static int64_t boot_date(void)
{
	return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME));
}

static uint64_t spool_now(const struct spool *spool)
{
	return spool->shared_counters->boot_date + clock_ns(CLOCK_BOOTTIME);
}

static int open_folder(struct spool *spool, const char *path)
{
	AUTO_PLACE struct place place;
	struct stat status;
	int err = safe_path_find(path, PATH_MAKE_FOLDERS | PATH_KEEP_LAST_LINK, &place);

	if (!err && mkdirat(place.folder, place.name, 0700) && errno != EEXIST)
		err = -errno;
	if (err)
		return log_error(err, "cannot make the spool %s: %s; choose another with --spool",
				 path, safe_path_error(err));
	spool->folder =
		openat(place.folder, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (spool->folder < 0 || fstat(spool->folder, &status))
		return log_error(-errno,
				 "cannot open the spool %s: %m; choose another with --spool", path);

	/* Whoever could write there could have anything sent under our credentials. */
	if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
		return log_error(
			-EPERM,
			"the spool %s is open to other users; give it owner %u and mode 700", path,
			geteuid());
	return 0;
}

static int take_lock(struct spool *spool, const char *path)
{
	spool->lock =
		openat(spool->folder, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	/* Unlike flock()'s, this lock is not inherited, so it ends when the agent does. */
	if (spool->lock >= 0 && !lockf(spool->lock, F_TLOCK, 0))
		return 0;
	if (spool->lock >= 0 && (errno == EAGAIN || errno == EACCES))
		return log_error(-EBUSY,
				 "another agent is using the spool %s; choose another with --spool",
				 path);
	return log_error(-errno, "cannot lock the spool %s: %m; choose another with --spool", path);
}

/* The samples are in the name so that those of a damaged entry can still be counted. */
static const char *entry_name(const struct spool_entry *entry, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%" PRIu64 "-%" PRIu64 ENDING, entry->time, entry->samples);
	return name;
}

static bool find_entry(int folder, const char *name, struct spool_entry *entry)
{
	char *end, ours[NAME_SIZE];
	struct stat status;

	entry->time = strtoull(name, &end, 10);
	entry->samples = *end ? strtoull(end + 1, NULL, 10) : 0;
	if (strcmp(name, entry_name(entry, ours)) != 0 ||
	    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;
	entry->size = roundup(status.st_size, BLOCK_SIZE);
	return true;
}

static int compare_times(const void *a, const void *b)
{
	const struct spool_entry *first = a, *second = b;

	return COMPARE(first->time, second->time);
}

/* After dup(), the other processes would share the read position and the flock(). */
static int reopen_folder(const struct spool *spool)
{
	return openat(spool->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int spool_list(const struct spool *spool, spool_entries *entries)
{
	AUTO_CLOSE int fd = reopen_folder(spool);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct spool_entry entry;
	int err = 0;

	if (!folder)
		return -errno;
	take_fd(&fd);
	for (const struct dirent *file; !err && (file = readdir(folder));)
		if (find_entry(spool->folder, file->d_name, &entry))
			err = vector_push(entries, entry);
	closedir(folder);
	vector_sort(entries, compare_times);
	return err;
}

static bool is_from_the_future(const struct spool *spool, const struct spool_entry *entry)
{
	return entry->time > spool_now(spool) + MIN_CLOCK_STEP;
}

/*
 * Moves the spool's clock and the date of every entry by @step. An entry that would still be in the
 * future was added under a wrong clock, and starts to age now.
 */
static int redate(const struct spool *spool, int64_t step)
{
	AUTO_VECTOR spool_entries entries = {};
	char old_name[NAME_SIZE], new_name[NAME_SIZE];
	int err = spool_list(spool, &entries);

	if (err)
		return err;
	spool->shared_counters->boot_date += step;

	uint64_t now = spool_now(spool);

	for (size_t i = 0; i < entries.count; i++) {
		struct spool_entry entry = entries.items[i];

		/* The bounds differ from one entry to the next, which keeps their order. */
		entry.time = MAX(entry.time, i - MIN(step, 0)) + step;
		entry.time = MIN(entry.time, now - (entries.count - i));
		renameat(spool->folder, entry_name(&entries.items[i], old_name), spool->folder,
			 entry_name(&entry, new_name));
	}
	return 0;
}

/*
 * Like spool_list(), but first corrects the dates if the wall clock has been set. If a packer holds
 * the write lock, that is left for the scan that follows the packer's wakeup.
 */
static int list_after_redating(const struct spool *spool, spool_entries *entries)
{
	int64_t step = boot_date() - spool->shared_counters->boot_date;
	int err = spool_list(spool, entries);

	if (llabs(step) < MIN_CLOCK_STEP)
		step = 0;
	if (err || !(step || (entries->count &&
			      is_from_the_future(spool, &entries->items[entries->count - 1]))))
		return err;

	AUTO_CLOSE int write_lock = reopen_folder(spool);

	if (write_lock < 0 || flock(write_lock, LOCK_EX | LOCK_NB))
		return 0;
	entries->count = 0;
	return redate(spool, step) ?: spool_list(spool, entries);
}

static bool is_being_packed(const struct shared_counters *shared_counters)
{
	for (size_t slot = 0; slot < MAX_PACKERS; slot++)
		if (shared_counters->unspooled[slot])
			return true;
	return false;
}

/* The counters can drift: a user can move files, and a process can be killed before it counts. */
int spool_scan(const struct spool *spool, spool_entries *entries)
{
	struct shared_counters *shared_counters = spool->shared_counters;
	int64_t counted_samples = shared_counters->spooled_samples,
		counted_bytes = shared_counters->spooled_bytes;
	uint64_t samples = 0, bytes = 0;
	int err = list_after_redating(spool, entries);

	if (err || is_being_packed(shared_counters))
		return err;
	vector_for_each(entry, entries) {
		samples += entry->samples;
		bytes += entry->size;
	}

	/* These fail if a packer has run meanwhile. Its wakeup then causes another scan. */
	atomic_compare_exchange_strong(&shared_counters->spooled_samples, &counted_samples,
				       samples);
	atomic_compare_exchange_strong(&shared_counters->spooled_bytes, &counted_bytes, bytes);
	return 0;
}

/*
 * Takes over the entries of an earlier run. The time since the last entry looks the same as a clock
 * that is ahead, so it must not count as age. This sets the spool's clock back to that entry.
 * spool_scan() then sees a step of the clock, and renames all entries to match.
 */
static int adopt_leftovers(const struct spool *spool, const char *path)
{
	AUTO_VECTOR spool_entries entries = {};
	int err = spool_list(spool, &entries);
	uint64_t now = spool_now(spool);

	if (entries.count && entries.items[entries.count - 1].time < now)
		spool->shared_counters->boot_date -=
			(int64_t)(now - entries.items[entries.count - 1].time);
	entries.count = 0;
	err = err ?: spool_scan(spool, &entries);
	if (err)
		return log_error(err, "cannot list the spool %s: %m; choose another with --spool",
				 path);
	return 0;
}

int spool_open(struct spool *spool, const struct push_options *options,
	       struct shared_counters *shared_counters)
{
	AUTO_FREE char *path =
		format_text("%s/%s", options->spool, push_protocol_name(shared_counters->protocol));

	*spool = (struct spool){ .folder = -1,
				 .lock = -1,
				 .max_size = options->spool_size,
				 .max_age = options->spool_age,
				 .shared_counters = shared_counters };
	shared_counters->boot_date = boot_date();
	if (!path)
		return -ENOMEM;
	return open_folder(spool, path) ?: take_lock(spool, path) ?: adopt_leftovers(spool, path);
}

void spool_close(struct spool *spool)
{
	cleanup_close(&spool->lock);
	cleanup_close(&spool->folder);
}

int spool_remove(const struct spool *spool, const struct spool_entry *entry)
{
	char name[NAME_SIZE];

	if (unlinkat(spool->folder, entry_name(entry, name), 0))
		return -errno;
	spool->shared_counters->spooled_samples -= (int64_t)entry->samples;
	spool->shared_counters->spooled_bytes -= (int64_t)entry->size;
	return 0;
}

int spool_drop(const struct spool *spool, const struct spool_entry *entry, enum push_drop drop,
	       const char *cause)
{
	int err = spool_remove(spool, entry);

	if (!err)
		shared_counters_drop(spool->shared_counters, drop, entry->samples, cause);
	return err;
}

static bool is_too_old(const struct spool *spool, const struct spool_entry *entry)
{
	uint64_t now = spool_now(spool);

	return now > entry->time && now - entry->time > spool->max_age;
}

static int expire(const struct spool *spool, const struct spool_entry *entry)
{
	return spool_drop(spool, entry, PUSH_DROP_EXPIRED, "they waited longer than --spool-age");
}

static struct header header_for(const byte_vector *request)
{
	return (struct header){ MAGIC, request->count, crc32_z(0, request->items, request->count) };
}

static int read_request(int fd, byte_vector *request)
{
	struct header found;

	if (read_at(fd, &found, sizeof(found), 0) || found.size > MAX_REQUEST)
		return -EBADMSG;
	if (vector_reserve(request, found.size))
		return -ENOMEM;
	if (read_at(fd, request->items, found.size, sizeof(found)))
		return -EBADMSG;
	request->count = found.size;

	struct header expected = header_for(request);

	return found.size && !memcmp(&found, &expected, sizeof(found)) ? 0 : -EBADMSG;
}

int spool_read(const struct spool *spool, const struct spool_entry *entry, byte_vector *request)
{
	char name[NAME_SIZE];

	if (is_too_old(spool, entry))
		return expire(spool, entry) ?: -ENOENT;

	AUTO_CLOSE int fd =
		openat(spool->folder, entry_name(entry, name), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	int err = fd < 0 ? -errno : read_request(fd, request);

	if (err != -EBADMSG)
		return err;
	err = spool_drop(spool, entry, PUSH_DROP_CORRUPT,
			 "a file in the spool was damaged, or of another version");
	return err ?: -ENOENT;
}

int spool_begin(struct spool_writer *writer, const struct spool *spool)
{
	*writer = (struct spool_writer){ .spool = spool, .write_lock = reopen_folder(spool) };
	if (writer->write_lock < 0 || flock(writer->write_lock, LOCK_EX))
		return -errno;

	int err = spool_list(spool, &writer->entries);

	vector_for_each(entry, &writer->entries)
		writer->size += entry->size;
	return err;
}

void spool_end(struct spool_writer *writer)
{
	cleanup_close(&writer->write_lock);
	vector_deinit(&writer->entries);
}

static int make_room(struct spool_writer *writer, uint64_t size)
{
	const struct spool *spool = writer->spool;

	for (; writer->oldest < writer->entries.count; writer->oldest++) {
		const struct spool_entry *entry = &writer->entries.items[writer->oldest];
		int err;

		if (is_too_old(spool, entry))
			err = expire(spool, entry);
		else if (writer->size + size > spool->max_size)
			err = spool_drop(spool, entry, PUSH_DROP_SPOOL_FULL,
					 "the spool is full; see --spool-size");
		else
			return 0;
		if (err && err != -ENOENT)
			return err;
		writer->size -= entry->size;
	}
	return 0;
}

static int write_draft(int folder, const byte_vector *request)
{
	struct header header = header_for(request);
	AUTO_CLOSE int fd = openat(folder, DRAFT_NAME,
				   O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		return -errno;
	take_fd(&fd);

	bool written = fwrite(&header, sizeof(header), 1, file) &&
		       fwrite(request->items, request->count, 1, file);
	int err = written ? 0 : -errno;

	return fclose(file) ? -errno : err;
}

/* A coarse clock can give the same time twice. */
static uint64_t next_time(const struct spool *spool, const spool_entries *entries)
{
	uint64_t time = spool_now(spool);

	for (size_t i = bisect(index, entries->count, entries->items[index].time >= time);
	     i < entries->count && entries->items[i].time == time; i++)
		time++;
	return time;
}

int spool_add(struct spool_writer *writer, const byte_vector *request, uint64_t samples)
{
	struct spool_entry entry = {
		.time = next_time(writer->spool, &writer->entries),
		.samples = samples,
		.size = roundup(sizeof(struct header) + request->count, BLOCK_SIZE),
	};
	int folder = writer->spool->folder;
	char name[NAME_SIZE];

	if (entry.size > writer->spool->max_size)
		return -EFBIG;

	int err = make_room(writer, entry.size);

	err = err ?: vector_reserve(&writer->entries, 1);
	err = err ?: write_draft(folder, request);
	if (!err && renameat(folder, DRAFT_NAME, folder, entry_name(&entry, name)))
		err = -errno;
	if (err) {
		unlinkat(folder, DRAFT_NAME, 0);
		return err;
	}
	writer->spool->shared_counters->spooled_samples += (int64_t)entry.samples;
	writer->spool->shared_counters->spooled_bytes += (int64_t)entry.size;
	writer->size += entry.size;
	return vector_push(&writer->entries, entry);
}
