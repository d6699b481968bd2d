// SPDX-License-Identifier: BSD-2-Clause
#include "user/control/control_socket.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

#define LOCK_TRIES    100
#define LOCK_PAUSE_US 10000
#define READ_SIZE     (64 * KIB)

/* We connect through /proc/self/fd and could take a longer path, but other clients could not. */
static int check_length(const char *path)
{
	size_t limit = sizeof((struct sockaddr_un){}.sun_path) - 1;

	if (strlen(path) <= limit)
		return 0;
	return log_error(-ENAMETOOLONG, "--control: a socket's path can have %zu bytes; shorten %s",
			 limit, path);
}

/*
 * Builds an address under /proc/self/fd, since Linux has no bindat() or connectat(). Returns false
 * if the address does not fit.
 */
static bool make_address(int fd, const char *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return snprintf(address->sun_path, sizeof(address->sun_path), "%s%s%s", fd_path(fd).text,
			*name ? "/" : "", name) < (int)sizeof(address->sun_path);
}

static int connect_to(int fd, int file)
{
	struct sockaddr_un address;

	make_address(file, "", &address);
	return connect(fd, &address, sizeof(address)) ? -errno : 0;
}

static int bind_to(int fd, const struct place *place)
{
	struct sockaddr_un address;
	char brief[32];

	if (make_address(place->folder, place->name, &address))
		return bind(fd, &address, sizeof(address)) ? -errno : 0;
	snprintf(brief, sizeof(brief), ".stacktap-%d.tmp", getpid());
	make_address(place->folder, brief, &address);
	if (bind(fd, &address, sizeof(address)))
		return -errno;

	int err = linkat(place->folder, brief, place->folder, place->name, 0) ? -errno : 0;

	unlinkat(place->folder, brief, 0);
	return err;
}

/*
 * Without this lock, two agents that start together could each remove the other's socket as stale.
 * Anyone who can read the folder can hold the lock, so the wait is short. Returns a descriptor or
 * -1.
 */
static int lock_folder(const struct place *place)
{
	int fd = openat(place->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (int try = 0; try < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) && errno == EAGAIN;
	     try++)
		usleep(LOCK_PAUSE_US);
	return fd;
}

static int remove_if_stale(const struct place *place, const char *path)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	AUTO_CLOSE int file = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (file < 0 || fstat(file, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return log_error(-EEXIST, "%s is there, and is no socket; choose another --control",
				 path);

	int err = connect_to(probe, file);

	if (!err || err == -EAGAIN || err == -EPROTOTYPE)
		return log_error(
			-EADDRINUSE,
			"%s is in use, perhaps by another stacktap; stop that, or choose another --control",
			path);

	/* Whatever else went wrong, bind() will say. */
	if (err == -ECONNREFUSED)
		unlinkat(place->folder, place->name, 0);
	return 0;
}

static int start_listening(struct control_socket *control)
{
	struct place *place = &control->place;
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* The file takes its mode from the socket, so it is never open to others. */
	int err = fd < 0 || fchmod(fd, 0600) ? -errno : bind_to(fd, place);

	if (err || listen(fd, SOMAXCONN) ||
	    fstatat(place->folder, place->name, &place->status, AT_SYMLINK_NOFOLLOW))
		return err ?: -errno;
	control->fd = take_fd(&fd);
	return 0;
}

static int report_unmade(const char *path, int error)
{
	return log_error(error, "cannot make the socket %s: %s; choose another --control", path,
			 safe_path_error(error));
}

int control_socket_open(struct control_socket *control, const char *path)
{
	int err = check_length(path);

	*control = (struct control_socket){ .fd = -1, .place = NO_PLACE };
	if (err)
		return err;
	err = safe_path_find(path, PATH_MAKE_FOLDERS | PATH_KEEP_LAST_LINK, &control->place);
	if (err)
		return report_unmade(path, err);

	AUTO_CLOSE __attribute__((unused)) int lock = lock_folder(&control->place);

	err = remove_if_stale(&control->place, path);
	if (err)
		return err;
	err = start_listening(control);
	return err ? report_unmade(path, err) : 0;
}

void control_socket_close(struct control_socket *control)
{
	struct place *place = &control->place;
	struct stat now;

	if (control->fd >= 0 && !fstatat(place->folder, place->name, &now, AT_SYMLINK_NOFOLLOW) &&
	    now.st_dev == place->status.st_dev && now.st_ino == place->status.st_ino)
		unlinkat(place->folder, place->name, 0);
	cleanup_close(&control->fd);
	control->fd = -1;
	place_deinit(place);
}

static int explain_failure(const char *path, int error)
{
	switch (error) {
	case -ENOENT:
	case -EINVAL:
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
		return log_error(error, "cannot talk to %s: %s; check --control", path,
				 safe_path_error(error));
	}
}

/*
 * A server that refuses us closes without reading the request, so ECONNRESET also ends an answer.
 */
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

static int exchange(const char *path, const char *line, uint64_t timeout, char_vector *body)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval limit = { .tv_sec = (time_t)(timeout / NSEC_PER_SEC) };

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		return -errno;

	AUTO_CLOSE int file = safe_path_open(path, S_IFSOCK, O_PATH);
	int err = file < 0 ? file : connect_to(fd, file);

	if (err)
		return err;

	/* If this fails, the answer may still say why. */
	send(fd, line, strlen(line), MSG_NOSIGNAL);
	return read_to_end(fd, body);
}

int control_ask(const char *path, const char *request, uint64_t timeout, char_vector *body)
{
	AUTO_FREE char *line = format_text("%s\n", request);
	int err = line ? check_length(path) : -ENOMEM;

	if (err)
		return err;
	err = exchange(path, line, timeout, body);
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
