// SPDX-License-Identifier: BSD-2-Clause
/*
 * What `make static` puts in place of the calls in which glibc loads code: NSS for users, gconv for
 * character sets. That code would come from the machine's glibc, which need not be the version that
 * is linked in, and the two together can crash. mk/package.mk wraps each name that is defined here.
 */
#include <dlfcn.h>
#include <grp.h>
#include <iconv.h>
#include <langinfo.h>
#include <locale.h>
#include <pwd.h>
#include <string.h>

#include "base/util.h"

/* Defines what the linker calls for @name, and checks that it has the same type. */
#define REPLACE(type, name, ...)                             \
	typeof(name) static_##name __asm__("__wrap_" #name); \
	type static_##name(__VA_ARGS__)

char *real_setlocale(int category, const char *name) __asm__("__real_setlocale");

/* This also holds for the libraries that are linked in. */
REPLACE(void *, dlopen, const char *name, int flags)
{
	(void)name, (void)flags;
	return NULL;
}

REPLACE(iconv_t, iconv_open, const char *to, const char *from)
{
	(void)to, (void)from;
	errno = EINVAL;
	return (iconv_t)-1;
}

/* Only ASCII and UTF-8 are built into glibc. Any other is loaded at its first use. */
REPLACE(char *, setlocale, int category, const char *name)
{
	char *chosen = real_setlocale(category, name);

	if (name && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		return real_setlocale(category, "C");
	return chosen;
}

/* By @name, or by @uid if that is NULL. */
static struct passwd *find_account(const char *name, uid_t uid)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");

	for (struct passwd *account; file && (account = fgetpwent(file));)
		if (name ? !strcmp(account->pw_name, name) : account->pw_uid == uid)
			return account;
	return NULL;
}

REPLACE(struct passwd *, getpwnam, const char *name)
{
	return find_account(name, 0);
}

REPLACE(struct passwd *, getpwuid, uid_t uid)
{
	return find_account(NULL, uid);
}

static bool has_member(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user))
			return true;
	return false;
}

REPLACE(int, getgrouplist, const char *user, gid_t primary, gid_t *groups, int *count)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
	int room = *count;

	*count = 1;
	if (room > 0)
		groups[0] = primary;
	for (const struct group *group; file && (group = fgetgrent(file));)
		if (group->gr_gid != primary && has_member(group, user) && ++*count <= room)
			groups[*count - 1] = group->gr_gid;
	return *count <= room ? *count : -1;
}
