/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Converts a window's labels to the form that a server accepts. Pyroscope makes a time series of
 * each set of labels, and refuses a whole request if one label is bad.
 */
#pragma once

#include "base/util.h"
#include "user/profile/service.h"

/* Pyroscope allows 30. The rest are the two below, the profile's name, and those that it adds. */
#define MAX_SERIES_LABELS 24

/* Pyroscope's limits. */
#define MAX_LABEL_KEY	KIB
#define MAX_LABEL_VALUE (2 * KIB)

/* What programs' own labels may add in one window. Pyroscope allows 5,000 series by default. */
#define MAX_SERIES_VALUES 100
#define MAX_SERIES_SETS	  1000

struct label_style {
	/* Returns the key to send, which may be @key, changed in place. */
	const char *(*convert_key)(char *key);

	/*
	 * Whether a label with this converted @key describes a whole part, as SERVICE_LABEL and
	 * HOST_LABEL do, and not each sample. A program's own labels never do. May be NULL.
	 */
	bool (*names_resource)(const char *key);

	const char *program_key; /* if set, the last part of "exe" is also sent under this key */
	bool has_numbers; /* if false, numbers are sent as text, and sample times are left out */
};

/*
 * Sets *@copy to a relabelled copy of @window, which the caller destroys. It also adds strings to
 * @window, and respells its sample types. Each sample of the copy has the text labels SERVICE_LABEL
 * and HOST_LABEL, which a profiled program cannot set.
 *
 * Sets *@has_lost_labels if a sample had too many labels, or two whose keys convert to the same.
 * Returns 0 or a negative errno.
 */
int series_relabel(struct profile *window, const struct label_style *style, struct profile **copy,
		   bool *has_lost_labels);
