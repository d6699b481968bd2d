/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A folder's index has a line of JSON for each of its windows. It is only a cache: a line counts
 * while its file has the same size and date, and whatever is missing is read from the windows.
 * Nothing here fails or reports. The agent and `report` may both write at any time, which can lose
 * a line.
 */
#pragma once

#include "user/history/window.h"

#define INDEX_NAME ".stacktap-index"

/* A folder with few files is quick to read, and gets no index. */
bool index_is_worthwhile(const char *folder);

/* Returns an object with the lines by their files' names, which is NULL if out of memory. */
json_t *index_read(const char *folder);

/* Now and then, this also drops the lines of files that have gone. */
void index_append(const char *folder, const struct window *window);

/* Adds the line for the file at @path, which has just been written from @profile. */
void index_note(const char *folder, const char *path, const struct profile *profile);
