// SPDX-License-Identifier: BSD-2-Clause
/* libdebuginfod is loaded on demand: with curl, it would add thirty libraries to every start. */
#include "symbolize/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/os/linkage.h"
#include "base/shortage.h"
#include "base/util.h"
#include "symbolize/debug_file.h"

#define DEBUGINFOD_FUNCTIONS(each)         \
	each(debuginfod_, begin);          \
	each(debuginfod_, end);            \
	each(debuginfod_, find_debuginfo); \
	each(debuginfod_, set_progressfn)

static LIBRARY_TABLE(DEBUGINFOD_FUNCTIONS) debuginfod;

/* The progress callback has no argument of ours. */
static uint64_t deadline;

/* The library can take a failed write for a miss, and removes what it has written. */
static bool cache_was_full;

static int on_progress(debuginfod_client *client, long done, long total)
{
	char path[PATH_MAX];
	struct statvfs room;

	(void)client, (void)done, (void)total;
	download_cache_path(path);
	cache_was_full = !statvfs(path, &room) && room.f_blocks && !room.f_bavail;
	return clock_ns(CLOCK_MONOTONIC) > deadline;
}

static void *load_library(void)
{
	return library_load("libdebuginfod.so.1", DEBUGINFOD_FUNCTIONS, &debuginfod, NULL);
}

bool download_is_possible(void)
{
	void *library = load_library();

	if (library)
		dlclose(library);
	return library;
}

static bool configure(const struct download_source *source)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char seconds[32];

	deadline = source->deadline;
	cache_was_full = false;
	snprintf(seconds, sizeof(seconds), "%" PRIu64, howmany(deadline - now, NSEC_PER_SEC));
	return now < deadline && !setenv(DEBUGINFOD_URLS_ENV_VAR, source->urls, 1) &&
	       !setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, seconds, 1);
}

/* As debuginfod-client-config(7) has it. */
void download_cache_path(char path[PATH_MAX])
{
	const char *chosen = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR), *home = getenv("HOME") ?: "";
	const char *caches = getenv("XDG_CACHE_HOME");

	snprintf(path, PATH_MAX, "%s/.debuginfod_client_cache", home);
	if (chosen)
		snprintf(path, PATH_MAX, "%s", chosen);
	else if (!access(path, F_OK))
		return;
	else if (caches && *caches)
		snprintf(path, PATH_MAX, "%s/debuginfod_client", caches);
	else
		snprintf(path, PATH_MAX, "%s/.cache/debuginfod_client", home);
}

/*
 * An empty file in the cache means that no server has that build id, and stops requests for it for
 * ten minutes. elfutils 0.188 leaves one even if we gave up, or the disk was full.
 */
static void forget_miss(int cache, const char *build_id)
{
	AUTO_CLOSE int folder = openat(cache, build_id, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (!fstatat(folder, "debuginfo", &status, 0) && !status.st_size)
		unlinkat(folder, "debuginfo", 0);
}

/* Returns the cache's error if that is why the download failed with @err, and -ENODATA if not. */
static int examine_cache(const char *build_id, int err)
{
	char path[PATH_MAX];

	download_cache_path(path);

	/* The library has made the folder by now, if it could. */
	AUTO_CLOSE int cache = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (err == -EACCES || err == -EROFS || err == -ENOSPC || err == -EDQUOT || err == -EIO)
		return err;
	if (cache < 0 || faccessat(cache, ".", W_OK, AT_EACCESS))
		return -errno;
	if (cache_was_full || clock_ns(CLOCK_MONOTONIC) > deadline)
		forget_miss(cache, build_id);
	return cache_was_full ? -ENOSPC : -ENODATA;
}

int download_serve(void *context, struct broker_message *message)
{
	const struct download_source *source = context;
	const char *build_id = message->text;

	if (!source->urls || !is_build_id(build_id) || !configure(source))
		return -ENODATA;

	debuginfod_client *client = load_library() ? debuginfod.begin() : NULL;

	if (!client)
		return -ENODATA;
	debuginfod.set_progressfn(client, on_progress);

	int fd = debuginfod.find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	debuginfod.end(client);
	if (fd < 0)
		return examine_cache(build_id, fd);

	/* The library's own descriptor can be open for writing. */
	AUTO_CLOSE int cached = fd;

	return reopen_regular(cached);
}

struct elf_file *download_debug_file(const struct download_source *source, const char *build_id,
				     int *cache_error)
{
	struct broker_message message = { .kind = SIDE_DOWNLOAD };

	if (!source->urls || !build_id[0])
		return NULL;
	snprintf(message.text, sizeof(message.text), "%s", build_id);

	int fd = broker_ask(download_serve, (void *)source, &message);

	if (fd < 0 && fd != -ENODATA && fd != -EPIPE && !shortage_name(fd))
		*cache_error = fd;
	return debug_file_if_id(fd, build_id);
}
