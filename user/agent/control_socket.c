// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/control_socket.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

#define LOCK_TRIES    100
#define LOCK_PAUSE_US 10000
#define READ_SIZE     (64 * KIB)

static int make_address(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path))
		return log_error(-ENAMETOOLONG,
				 "--control: a socket's path can have %zu bytes; shorten %s",
				 sizeof(address->sun_path) - 1, path);
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

/*
 * Keeps two agents that start together from each taking the other's socket for stale. Anyone who
 * can read the folder can hold the lock, so it is not waited for long. Returns a descriptor or -1.
 */
static int lock_folder(const char *path)
{
	AUTO_FREE char *folder = format_text("%.*s", (int)(base_name(path) - path), path);

	if (!folder)
		return -1;
	mkdir(folder, 0700);

	int fd = open(*folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (int try = 0; try < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) && errno == EAGAIN;
	     try++)
		usleep(LOCK_PAUSE_US);
	return fd;
}

static int remove_if_stale(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat status;

	if (lstat(path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return log_error(-EEXIST, "%s is there, and is no socket; choose another --control",
				 path);
	if (!connect(probe, address, sizeof(*address)) || errno == EAGAIN || errno == EPROTOTYPE)
		return log_error(
			-EADDRINUSE,
			"%s is in use, perhaps by another stacktap; stop that, or choose another --control",
			path);

	/* Whatever else went wrong, bind() will say. */
	if (errno == ECONNREFUSED)
		unlink(path);
	return 0;
}

int control_socket_open(struct control_socket *control, const char *path)
{
	struct sockaddr_un address;
	int err = make_address(path, &address);

	*control = (struct control_socket){ .path = path, .fd = -1 };
	if (err)
		return err;

	CLEANUP(cleanup_close) __attribute__((unused)) int lock = lock_folder(path);

	err = remove_if_stale(&address);
	if (err)
		return err;

	/* The file takes its mode from the socket, so it is never open to others. */
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || fchmod(fd, 0600) || bind(fd, &address, sizeof(address)) ||
	    listen(fd, SOMAXCONN) || lstat(path, &control->file))
		return log_error(-errno, "cannot make the socket %s: %m; choose another --control",
				 path);
	control->fd = take_fd(&fd);
	return 0;
}

void control_socket_close(struct control_socket *control)
{
	struct stat now;

	if (control->fd < 0)
		return;
	if (!lstat(control->path, &now) && now.st_dev == control->file.st_dev &&
	    now.st_ino == control->file.st_ino)
		unlink(control->path);
	close(take_fd(&control->fd));
}

static int explain_failure(const char *path, int error)
{
	switch (error) {
	case -ENOENT:
	case -ECONNREFUSED:
		return log_error(
			error,
			"nothing listens on %s; start stacktap agent, or name its socket with --control",
			path);
	case -EACCES:
		return log_error(error, "cannot reach %s: %m; run with sudo", path);
	case -EAGAIN:
		return log_error(error, "%s gives no answer; see whether its process is stopped",
				 path);
	case -EPIPE:
		return log_error(error, "%s hung up without an answer; see its messages", path);
	default:
		return log_error(error, "cannot talk to %s: %m; check --control", path);
	}
}

/* A server that refuses us hangs up on a request that it has not read, which is a reset. */
static int read_to_end(int fd, char_vector *body)
{
	for (;;) {
		if (vector_reserve(body, READ_SIZE + 1))
			return -ENOMEM;

		ssize_t length = read(fd, body->items + body->count, READ_SIZE);

		body->count += MAX(length, 0);
		body->items[body->count] = '\0';
		if (!length || (length < 0 && errno == ECONNRESET))
			return body->count ? 0 : -EPIPE;
		if (length < 0 && errno != EINTR)
			return -errno;
	}
}

static int exchange(const struct sockaddr_un *address, const char *line, uint64_t timeout,
		    char_vector *body)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval limit = { .tv_sec = (time_t)(timeout / NSEC_PER_SEC) };

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    connect(fd, address, sizeof(*address)))
		return -errno;

	/* If this fails, the answer may still say why. */
	send(fd, line, strlen(line), MSG_NOSIGNAL);
	return read_to_end(fd, body);
}

int control_ask(const char *path, const char *request, uint64_t timeout, char_vector *body)
{
	AUTO_FREE char *line = format_text("%s\n", request);
	struct sockaddr_un address;
	int err = line ? make_address(path, &address) : -ENOMEM;

	if (err)
		return err;
	err = exchange(&address, line, timeout, body);
	if (err || !body->items)
		return explain_failure(path, err);
	if (starts_with(body->items, CONTROL_ERROR))
		return log_error(-EREMOTEIO, "%s", body->items + strlen(CONTROL_ERROR));
	if (!starts_with(body->items, CONTROL_OK))
		return log_error(-EPROTO, "%s is not a stacktap's socket; check --control", path);
	body->count -= strlen(CONTROL_OK);
	memmove(body->items, body->items + strlen(CONTROL_OK), body->count + 1);
	return 0;
}
