/* SPDX-License-Identifier: BSD-2-Clause */
/* Labels as a server wants them. It makes a series of each set, and refuses all for a bad one. */
#pragma once

#include "base/util.h"
#include "user/profile/profile.h"

/* Pyroscope allows 30. The rest are the two below, the profile's name, and those that it adds. */
#define MAX_SERIES_LABELS 24

/* Pyroscope's limits. */
#define MAX_LABEL_KEY	KIB
#define MAX_LABEL_VALUE (2 * KIB)

/* What programs' own labels may add in one window. Pyroscope allows 5,000 series by default. */
#define MAX_SERIES_VALUES 100
#define MAX_SERIES_SETS	  1000

#define SERVICE_LABEL "service_name"
#define HOST_LABEL    "host"

struct label_style {
	/* Returns the key to send, which may be @key, changed in place. */
	const char *(*convert_key)(char *key);
	bool makes_series; /* of each set of a sample's labels, but for trace and span ids */
	bool has_numbers;  /* or else they become text */
};

/*
 * Makes a copy of @window, to which it adds strings. Each sample of the copy has the text labels
 * SERVICE_LABEL and HOST_LABEL, which are never a program's own. Sets *@has_lost_labels if there
 * were too many others, or two that are spelled alike. Returns 0 or a negative errno.
 */
int series_relabel(struct profile *window, const struct label_style *style, struct profile **copy,
		   bool *has_lost_labels);
