// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/symbol_advice.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"

#define DPKG_QUERY "/usr/bin/dpkg-query"
#define NAME_SIZE  128

/* By the ID in os-release. */
static const struct distribution {
	const char *id, *server;
} distributions[] = {
	{ "debian", "https://debuginfod.debian.net" },
	{ "ubuntu", "https://debuginfod.ubuntu.com" },
	{ "fedora", "https://debuginfod.fedoraproject.org" },
	{ "centos", "https://debuginfod.centos.org" },
	{ "arch", "https://debuginfod.archlinux.org" },
	{ "opensuse-tumbleweed", "https://debuginfod.opensuse.org" },
};

static const char *find_server(void)
{
	char text[4 * KIB] = "\n";
	const char *id = read_text(text + 1, sizeof(text) - 1, "/etc/os-release") ?
				 NULL :
				 strstr(text, "\nID=");

	id = id ? id + strlen("\nID=") + strspn(id + strlen("\nID="), "\"") : "";
	for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
		if (starts_with(id, distributions[i].id) &&
		    strchr("\"\n", id[strlen(distributions[i].id)]))
			return distributions[i].server;
	return NULL;
}

/* @path is under /usr. A package can list a file under /lib or /bin, which are links into /usr. */
static bool ask_dpkg(const char *path, int answer)
{
	const char *words[] = { DPKG_QUERY, "--search", path, path + strlen("/usr"), NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	if (posix_spawn_file_actions_init(&actions))
		return false;

	bool has_started =
		!posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO) &&
		!posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY,
						  0) &&
		!posix_spawn(&pid, DPKG_QUERY, &actions, NULL, (char **)words, (char *[]){ NULL });

	posix_spawn_file_actions_destroy(&actions);
	return has_started && waitpid(pid, NULL, 0) == pid;
}

/* dpkg takes a path for a glob. It answers "PACKAGE[:ARCH]: PATH", after any diversions. */
static bool find_debian_package(const char *path, char name[NAME_SIZE])
{
	AUTO_CLOSE int answer = memfd_create("dpkg", MFD_CLOEXEC);
	char text[4 * KIB] = "", *rest = text;

	if (answer < 0 || strpbrk(path, "*?[\\") || !ask_dpkg(path, answer) ||
	    pread(answer, text, sizeof(text) - 1, 0) <= 0)
		return false;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		int length = (int)strcspn(line, ": ");

		if (line[length] == ':')
			return snprintf(name, NAME_SIZE, "%.*s", length, line) > 0;
	}
	return false;
}

static bool is_in_container(const struct profile *profile, uint32_t path)
{
	int key = profile_find_string(profile, "container_id");

	for (size_t i = 0; key >= 0 && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		for (size_t depth = 0; depth < sample.depth && sample_label(&sample, key);
		     depth++) {
			uint32_t mapping =
				profile->locations.items[sample.locations[depth]].mapping;

			if (mapping != PROFILE_NO_MAPPING &&
			    profile->mappings.items[mapping].file == path)
				return true;
		}
	}
	return false;
}

void symbol_advice_print(const struct profile *profile, uint32_t path)
{
	const char *file = profile_string(profile, path), *server = find_server();
	const char *other = server ? ", or add --debuginfod " : "";
	bool is_systems = starts_with(file, "/usr/") && !starts_with(file, "/usr/local/");
	char package[NAME_SIZE];

	if (is_in_container(profile, path))
		log_plain(
			"  Install its debug package in the container, or add --debuginfod with its distribution's server.");
	else if (is_systems && find_debian_package(file, package))
		log_plain("  Install %s-%s%s%s", package,
			  strcmp(package, "libc6") ? "dbgsym" : "dbg", other, server ?: "");
	else if (is_systems && !access("/usr/bin/dnf", F_OK))
		log_plain("  Run dnf debuginfo-install with its package's name%s%s", other,
			  server ?: "");
	else if (is_systems && server && access(DPKG_QUERY, F_OK))
		log_plain("  Add --debuginfod %s", server);
	else
		log_plain(
			"  Run a build that is not stripped, or give its debug file's folder with --debug-dir.");
}
