// SPDX-License-Identifier: BSD-2-Clause
/* The native half of scenes:in_c/2 and dirty/2, in erlang/scenes.erl. */
#include <erl_nif.h>
#include <unistd.h>

#include "work.h"

FRAME void spin_in_c(double seconds)
{
	FOR_SECONDS(seconds)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static ERL_NIF_TERM in_c(ErlNifEnv *environment, int count, const ERL_NIF_TERM arguments[])
{
	double seconds;

	if (count != 2 || !enif_get_double(environment, arguments[0], &seconds))
		return enif_make_badarg(environment);
	if (arguments[1] == enif_make_atom(environment, "spin"))
		spin_in_c(seconds);
	else
		sleep((unsigned int)seconds);
	return enif_make_int(environment, 1);
}

static ErlNifFunc functions[] = { { "in_c", 2, in_c, 0 },
				  { "dirty", 2, in_c, ERL_NIF_DIRTY_JOB_CPU_BOUND } };

ERL_NIF_INIT(scenes, functions, NULL, NULL, NULL, NULL)
