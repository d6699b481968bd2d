/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the held files that are in a job's way, so that they can be named and closed early. */
#pragma once

#include "user/process/files.h"

/* Notes that process @pid has just mapped something. If that is a held file, it is in use. */
void files_note_mapping(struct files *files, uint32_t pid, const struct mapping *mapping);

/*
 * Finds the unwanted files: those that no known process uses, and that are deleted or on a file
 * system that may be about to go. Unpins them, and returns how many are new. Call it often, since
 * it limits its own cost. Pinning a file again makes it wanted.
 */
size_t files_find_unwanted(struct files *files, int slice, const struct processes *processes);

/* Whether the table needs frequent polls, as when a file may become unwanted within a second. */
bool files_need_watching(const struct files *files);

/* The unwanted files, oldest first. Pinning, closing or releasing one takes it off the list. */
unwanted_list *files_unwanted(struct files *files);
