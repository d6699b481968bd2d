// SPDX-License-Identifier: BSD-2-Clause
/*
 * Makes the kernel work on its own account, in network namespaces that end with this process.
 * kernel_work threads SECONDS: a kernel thread has to take namespaces apart.
 * kernel_work softirq SECONDS MASK: loopback packets are received on the CPUs in MASK.
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "work.h"

static int steer_packets(const char *mask)
{
	if (unshare(CLONE_NEWNET | CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("sysfs", "/sys", "sysfs", 0, NULL))
		return -1;

	FILE *setting = fopen("/sys/class/net/lo/queues/rx-0/rps_cpus", "we");

	if (!setting)
		return -1;
	fputs(mask, setting);
	return fclose(setting);
}

static int send_packets(double seconds)
{
	struct sockaddr_in self = { .sin_family = AF_INET,
				    .sin_port = htons(9),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) ||
	    bind(fd, (const struct sockaddr *)&self, sizeof(self)))
		return 1;

	/* In bursts, so that the receiver gets to idle even where it is the slower of the two. */
	FOR_SECONDS(seconds) {
		for (int i = 0; i < 1000; i++)
			sendto(fd, "x", 1, 0, (const struct sockaddr *)&self, sizeof(self));
		usleep(1000);
	}
	return 0;
}

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 2, 1);

	if (argc > 3)
		return steer_packets(argv[3]) || send_packets(seconds);
	FOR_SECONDS(seconds)
		if (unshare(CLONE_NEWNET) || usleep(5000))
			return 1;
	return 0;
}
