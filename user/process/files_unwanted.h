/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the held files that are in a job's way, and so cannot wait for the end of their slice. Such
 * a file is "unwanted" until it is closed or used again. user/capture/release.h has the steps.
 */
#pragma once

#include "user/process/files.h"

/* Process @pid has just mapped something. If that is a file of ours, the file is in use. */
void files_note_mapping(struct files *files, uint32_t pid, const struct mapping *mapping);

/*
 * Unpins the files that no process is known to use and that are in a job's way, because they have
 * been deleted or their file system may be about to go. Returns how many have so become unwanted.
 * Call it often: it keeps its own cost down. Pinning a file again makes it wanted.
 */
size_t files_find_unwanted(struct files *files, int slice, const struct processes *processes);

/* Whether some file may become unwanted within a second, or already is. */
bool files_need_watching(const struct files *files);

struct unwanted_file {
	uint32_t id;
	uint64_t wasted; /* bytes that only we keep from being free */
	bool is_asked;	 /* for the caller: its frames have been sent to be named */
};

typedef VECTOR(struct unwanted_file) unwanted_list;

/* Oldest first. Pinning, closing or releasing a file takes it off the list. */
unwanted_list *files_unwanted(struct files *files);
