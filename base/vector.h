/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A growable array. A zeroed vector is empty. Growing moves the items, so pointers into a vector
 * last until the next call that adds to it. Those calls return 0 or -ENOMEM, and leave the vector
 * as it was when they fail.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

typedef VECTOR(uint8_t) byte_vector;
typedef VECTOR(char) char_vector;

#define vector_for_each(item, vector)                                                              \
	for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; \
	     item++)

#define vector_item_size(vector) sizeof(typeof((vector)->items[0]))

/* Makes room for @extra more items. */
#define vector_reserve(vector, extra)                                                 \
	vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + (extra), \
		    vector_item_size(vector))

#define vector_push(vector, ...)                                            \
	({                                                                  \
		int push_error_ = vector_reserve(vector, 1);                \
		if (!push_error_)                                           \
			(vector)->items[(vector)->count++] = (__VA_ARGS__); \
		push_error_;                                                \
	})

/* Replaces @removed items at @index with the @added ones at @source. */
#define vector_splice(vector, index, removed, source, added)                                     \
	({                                                                                       \
		int splice_error_ = vector_reserve(vector, added);                               \
		if (!splice_error_)                                                              \
			vector_move((vector)->items, &(vector)->count, vector_item_size(vector), \
				    index, removed, source, added);                              \
		splice_error_;                                                                   \
	})

/* Adds zeroed items until there are at least @wanted. */
#define vector_extend(vector, wanted)                                                         \
	((vector)->count >= (wanted) ?                                                        \
		 0 :                                                                          \
		 vector_fill(&(vector)->items, &(vector)->count, &(vector)->capacity, wanted, \
			     vector_item_size(vector)))

/* Replaces all items with the @added ones at @source. */
#define vector_assign(vector, source, added) \
	((vector)->count = 0, vector_splice(vector, 0, 0, source, added))

#define vector_sort(vector, compare)                                                      \
	({                                                                                \
		if ((vector)->count)                                                      \
			qsort((vector)->items, (vector)->count, vector_item_size(vector), \
			      compare);                                                   \
	})

#define vector_sort_with(vector, compare, context)                                          \
	({                                                                                  \
		if ((vector)->count)                                                        \
			qsort_r((vector)->items, (vector)->count, vector_item_size(vector), \
				compare, context);                                          \
	})

#define vector_deinit(vector) (free((vector)->items), *(vector) = (typeof(*(vector))){})

/* The first index in [0, @count) at which @condition, an expression in @index, turns true. */
#define bisect(index, count, condition)                           \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				high_ = index;                    \
			else                                      \
				low_ = index + 1;                 \
		}                                                 \
		low_;                                             \
	})

/* A scope guard for any vector. */
#define AUTO_VECTOR __attribute__((cleanup(vector_cleanup)))

/* For the macros above. */
int vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);
void vector_move(void *items, size_t *count, size_t item_size, size_t index, size_t removed,
		 const void *source, size_t added);
int vector_fill(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
		size_t item_size);
void vector_cleanup(void *vector);
