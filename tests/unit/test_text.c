// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <iconv.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "tests/unit/unit.h"
#include "user/kernel/host.h"
#include "user/process/cgroup_path.h"

static bool iconv_accepts(iconv_t converter, char *text)
{
	char wide[1024], *out = wide;
	size_t left = strlen(text), room = sizeof(wide);

	return iconv(converter, &text, &left, &out, &room) != (size_t)-1;
}

TEST(escaping_changes_exactly_what_iconv_rejects)
{
	static const uint8_t edges[] = { 'a',  0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0,
					 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff };
	iconv_t converter = iconv_open("UTF-32", "UTF-8");
	int valid = 0;

	for (int round = 0; round < 200000; round++) {
		char text[6] = {}, escaped[TEXT_ESCAPED_SIZE(5)];

		for (size_t i = 1 + random_below(5); i--;)
			text[i] = (char)edges[random_below(sizeof(edges))];
		text_escape(escaped, sizeof(escaped), text, TEXT_DATA);
		assert_true(iconv_accepts(converter, escaped));
		assert_int_equal(!strcmp(text, escaped), iconv_accepts(converter, text));
		valid += !strcmp(text, escaped);
	}
	assert_in_range(valid, 1000, 100000);
	iconv_close(converter);
}

TEST(escaping_suits_its_use_and_cuts_between_characters)
{
	char out[64];

	text_escape(out, sizeof(out), "a;\n\xc2\x9b\xc3\xa9", TEXT_TERMINAL);
	assert_string_equal(out, "a;\\x0a\\xc2\\x9b\xc3\xa9");
	text_escape(out, sizeof(out), "a;b c", TEXT_FOLDED);
	assert_string_equal(out, "a\\x3bb c");
	assert_int_equal(text_escape(out, 3, "a\xc3\xa9", TEXT_DATA), 1);
}

TEST(durations)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} good[] = { { "500ms", 500 },	   { "10s", 10000 },	{ "5m", 300000 },
		     { "1h30m", 5400000 }, { "7d", 604800000 }, { "3", 3000 },
		     { "0.25", 250 },	   { "1.5m", 90000 },	{ "1m1ms", 60001 } };
	static const char *const bad[] = {
		"",   "s",   "-1",   "+1", " 1",   "1 s",    "1.",
		".5", "1e3", "1h30", "1w", "0x10", "36526d", "18446744073709551616"
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_duration(good[i].text, &ns), 0);
		assert_int_equal(ns, good[i].ms * NSEC_PER_MSEC);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(parse_duration(bad[i], &ns) < 0);
}

TEST(sizes)
{
	uint64_t size;

	assert_int_equal(parse_size("3m", 0, UINT64_MAX, &size), 0);
	assert_int_equal(size, 3145728);
	assert_int_equal(parse_size("17179869184G", 0, UINT64_MAX, &size), -ERANGE);
	assert_int_equal(parse_size("1MB", 0, UINT64_MAX, &size), -EINVAL);
}

TEST(cpu_lists_go_far_past_128)
{
	AUTO_VECTOR id_list cpus = {};

	require(!parse_id_list("512-1023,0-127,129,100", 0, MAX_CPU_NUMBER, &cpus));
	assert_int_equal(cpus.count, 641);
	assert_int_equal(cpus.items[128], 129);
	assert_true(id_list_has(&cpus, 1023) && !id_list_has(&cpus, 128));
	assert_true(parse_id_list("1,", 0, 9, &cpus) < 0 && parse_id_list("1-", 0, 9, &cpus) < 0);
}

TEST(kernels_that_can_freeze)
{
	static const char *const affected[] = { "5.19.0-50-generic", "6.0.19", "6.1.35", "6.2.16",
						"6.3.9-arch1" };
	static const char *const safe[] = {
		"5.15.0-91-generic", "5.18.19", "6.1.36", "6.1.300", "6.3.10", "6.4", "7.3.0"
	};

	for (size_t i = 0; i < ARRAY_SIZE(affected); i++)
		assert_true(kernel_may_freeze(affected[i], "#1 SMP"));
	for (size_t i = 0; i < ARRAY_SIZE(safe); i++)
		assert_false(kernel_may_freeze(safe[i], "#1 SMP"));
	assert_true(kernel_may_freeze("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	assert_false(kernel_may_freeze("6.1.0-10-amd64", "#1 SMP Debian 6.1.38-1 (2023-07-14)"));
	assert_false(kernel_may_freeze("6.1.0-1-pve", "#1 SMP Debian 6.1.90-1"));
}

/* From mm/usercopy.c of each release, and the change log for the builds between releases. */
TEST(rhel_kernels_that_can_freeze)
{
	static const char *const affected[] = { "5.14.0-293.el9.x86_64",
						"5.14.0-362.8.1.el9_3.aarch64+64k",
						"5.14.0-362.18.1.el9_3.x86_64",
						"5.14.0-398.el9.x86_64" };
	static const char *const safe[] = { "5.14.0-70.30.1.el9_0.x86_64",
					    "5.14.0-284.30.1.el9_2.x86_64",
					    "5.14.0-362.24.1.el9_3.x86_64",
					    "5.14.0-399.el9.x86_64",
					    "5.14.0-427.13.1.el9_4.x86_64",
					    "5.14.0-362-generic",
					    "5.14.0" };

	for (size_t i = 0; i < ARRAY_SIZE(affected); i++)
		assert_true(kernel_may_freeze(affected[i], "#1 SMP"));
	for (size_t i = 0; i < ARRAY_SIZE(safe); i++)
		assert_false(kernel_may_freeze(safe[i], "#1 SMP"));
}

#define ID  "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"

TEST(cgroup_paths_name_their_owners)
{
	static const char *const cases[][4] = {
		{ "/", "", "", "" },
		{ "/system.slice/web.service/worker", "web.service", "", "" },
		{ "/user.slice/user@1000.service/app.slice/a.scope", "a.scope", "", "" },
		{ "/docker/" ID, "", ID, "" },
		{ "/docker/" ID "0", "", "", "" },
		{ "/machine.slice/libpod-" ID ".scope/container", "libpod-" ID ".scope", ID, "" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "",
		  "" },
		{ "/kubepods/pod" UID "/kata_" ID, "", ID, UID },
		{ "/kata_overhead/" ID, "", ID, "" },
		{ "/lxc.payload.web/system.slice/a.service", "a.service", "web", "" },
		{ "/lxc.payload.web/docker/" ID, "", ID, "" },
		{ "/lxc.monitor.web", "", "", "" },
		{ "/lxc/101/ns/init.scope", "init.scope", "101", "" },
		{ "/lxc.monitor/101", "", "", "" },
		{ "/nomad.slice/share.slice/" UID ".db.scope", UID ".db.scope", UID ".db", "" },
		{ "/nomad/" UID ".db", "", UID ".db", "" },
		{ "/other/" UID ".db", "", "", "" },
		{ "/kubepods/burstable/pod" UID "/" ID, "", ID, UID },
		{ "/kubepods.slice/kubepods-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice/crio-" ID,
		  "", ID, UID },
	};
	struct cgroup_owner owner;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cgroup_path_owner(cases[i][0], &owner);
		assert_string_equal(owner.systemd_unit, cases[i][1]);
		assert_string_equal(owner.container_id, cases[i][2]);
		assert_string_equal(owner.pod_uid, cases[i][3]);
	}
}

RUN_TESTS(T(escaping_changes_exactly_what_iconv_rejects),
	  T(escaping_suits_its_use_and_cuts_between_characters), T(durations), T(sizes),
	  T(cpu_lists_go_far_past_128), T(kernels_that_can_freeze), T(rhel_kernels_that_can_freeze),
	  T(cgroup_paths_name_their_owners))
