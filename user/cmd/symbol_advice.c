// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/symbol_advice.h"

#include <glob.h>

#include "base/fs.h"
#include "base/text.h"
#include "base/util.h"

#define DPKG_LISTS "/var/lib/dpkg/info/*.list"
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

/* A package can list a file under /lib or /bin, which are links into /usr. */
static bool lists_file(const char *list, const char *path)
{
	AUTO_FCLOSE FILE *stream = fopen(list, "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	while (stream && getline(&line, &room, stream) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (!strcmp(line, path) ||
		    (starts_with(path, "/usr/") && !strcmp(line, path + strlen("/usr"))))
			return true;
	}
	return false;
}

static bool find_debian_package(const char *path, char name[NAME_SIZE])
{
	glob_t lists = {};

	*name = '\0';
	glob(DPKG_LISTS, GLOB_NOSORT, NULL, &lists);
	for (size_t i = 0; !*name && i < lists.gl_pathc; i++) {
		const char *list = base_name(lists.gl_pathv[i]);

		if (lists_file(lists.gl_pathv[i], path))
			snprintf(name, NAME_SIZE, "%.*s",
				 (int)MIN(strcspn(list, ":"), strlen(list) - strlen(".list")),
				 list);
	}
	globfree(&lists);
	return *name;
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
	const char * or = server ? ", or add --debuginfod " : "";
	bool is_systems = starts_with(file, "/usr/") && !starts_with(file, "/usr/local/");
	char package[NAME_SIZE];

	if (is_in_container(profile, path))
		log_plain(
			"  Install its debug package in the container, or add --debuginfod with its distribution's server.");
	else if (find_debian_package(file, package))
		log_plain("  Install %s-%s%s%s", package,
			  strcmp(package, "libc6") ? "dbgsym" : "dbg", or, server ?: "");
	else if (is_systems && !access("/usr/bin/dnf", F_OK))
		log_plain("  Run dnf debuginfo-install with its package's name%s%s", or,
			  server ?: "");
	else if (is_systems && server && access("/var/lib/dpkg", F_OK))
		log_plain("  Add --debuginfod %s", server);
	else
		log_plain(
			"  Run a build that is not stripped, or give its debug file's folder with --debug-dir.");
}
