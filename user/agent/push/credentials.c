// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/push/credentials.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>

#include "base/fs.h"

#define TENANT_PUNCTUATION "!-_.*'()"

/* Enough of a secret to recognise, even where a server quotes only its start. */
#define RECOGNIZABLE_LENGTH 8

int problem_set(struct problem *problem, int error, const char *format, ...)
{
	va_list arguments;

	errno = -error;
	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return error;
}

/* Returns a descriptor. */
static int open_file(const char *path, struct problem *problem)
{
	AUTO_CLOSE int path_fd = open(path, O_PATH | O_CLOEXEC);
	int fd = path_fd < 0 ? -errno : reopen_regular(path_fd);

	if (fd == -EINVAL)
		return problem_set(problem, fd, "%s must be a regular file", path);
	return fd < 0 ? problem_set(problem, fd, "cannot read %s: %m", path) : fd;
}

static int check_readable(const char *path, struct problem *problem)
{
	AUTO_CLOSE int fd = path ? open_file(path, problem) : -1;

	return path ? MIN(fd, 0) : 0;
}

/* Leaves out the line's ending. Any other control character could start a header of its own. */
static int read_line(const char *path, char *line, size_t max_length, struct problem *problem)
{
	char text[MAX_SECRET + sizeof("\r\n")];
	AUTO_CLOSE int fd = open_file(path, problem);

	if (fd < 0)
		return fd;

	ssize_t length = read(fd, text, sizeof(text));

	if (length < 0)
		return problem_set(problem, -errno, "cannot read %s: %m", path);
	length -= length && text[length - 1] == '\n';
	length -= length && text[length - 1] == '\r';
	if (!length || (size_t)length > max_length)
		return problem_set(problem, -EINVAL, "%s must hold one line of 1 to %zu bytes",
				   path, max_length);
	for (ssize_t i = 0; i < length; i++)
		if (iscntrl((unsigned char)text[i]))
			return problem_set(problem, -EINVAL,
					   "%s must hold one line, without control characters",
					   path);
	*(char *)mempcpy(line, text, length) = '\0';
	return 0;
}

static int read_tenant(const char *path, char *tenant, struct problem *problem)
{
	int err = read_line(path, tenant, MAX_TENANT, problem);
	bool valid = strcmp(tenant, ".") != 0 && strcmp(tenant, "..") != 0;

	for (const char *at = tenant; *at; at++)
		valid &= isalnum((unsigned char)*at) || strchr(TENANT_PUNCTUATION, *at);
	if (err || valid)
		return err;
	return problem_set(problem, -EINVAL,
			   "%s must hold a tenant's id, of letters, digits and %s", path,
			   TENANT_PUNCTUATION);
}

static int read_secret(const char *path, struct credentials *credentials, struct problem *problem)
{
	int err = read_line(path, credentials->secret, MAX_SECRET, problem);

	if (err || credentials_have_password(credentials) || !strchr(credentials->secret, ' '))
		return err;
	return problem_set(
		problem, -EINVAL,
		"%s must hold USER:PASSWORD or a token alone, without \"Bearer\" or spaces", path);
}

int credentials_read(const struct push_server *server, struct credentials *credentials,
		     struct problem *problem)
{
	int err = check_readable(server->ca_file, problem);

	err = err ?: check_readable(server->cert_file, problem);
	err = err ?: check_readable(server->key_file, problem);
	credentials->tenant[0] = credentials->secret[0] = '\0';
	if (!err && server->tenant_file)
		err = read_tenant(server->tenant_file, credentials->tenant, problem);
	if (!err && server->auth_file)
		err = read_secret(server->auth_file, credentials, problem);
	return err;
}

bool credentials_appear_in(const struct credentials *credentials, const char *text)
{
	const char *colon = strchr(credentials->secret, ':');
	const char *secret = colon && colon[1] ? colon + 1 : credentials->secret;

	/* A quoted header has the password in base64. */
	if (colon && strcasestr(text, "Basic"))
		return true;
	return *secret && memmem(text, strlen(text), secret, strnlen(secret, RECOGNIZABLE_LENGTH));
}
