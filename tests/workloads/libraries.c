// SPDX-License-Identifier: BSD-2-Clause
/*
 * libraries [SECONDS]
 *
 * Calls a library whose code has no unwind data: GMP or libjpeg-turbo if it is built with -DGMP or
 * -DJPEG, and else the C library. Without SECONDS, it does so once, in few enough instructions to
 * single-step. With it, a second thread does the same.
 */
#include <pthread.h>

#include "work.h"

#if defined(GMP)
#include <gmp.h>

FRAME void job(void)
{
	mpz_t a, b, c;

	mpz_inits(a, b, c, NULL);
	mpz_ui_pow_ui(a, 7, 400);
	mpz_ui_pow_ui(b, 3, 300);
	mpz_mul(c, a, b);
	mpz_tdiv_qr(c, a, a, b);
	mpz_gcd(c, c, b);
	mpz_powm_ui(c, a, 5, b);
	mpz_clears(a, b, c, NULL);
}

#elif defined(JPEG)
#include <turbojpeg.h>

#define SIDE 16

FRAME void job(void)
{
	static unsigned char pixels[SIDE * SIDE * 3] = "stacktap";
	tjhandle coder = tjInitCompress();
	unsigned char *jpeg = NULL;
	unsigned long size = 0;

	if (tjCompress2(coder, pixels, SIDE, 0, SIDE, TJPF_RGB, &jpeg, &size, TJSAMP_420, 90, 0))
		exit(1);
	tjFree(jpeg);
	tjDestroy(coder);
}

#else

static size_t block_size = 64;

FRAME int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

FRAME void job(void)
{
	char words[12][24];
	char *block = calloc(2, block_size);

	for (int i = 0; i < 12; i++)
		snprintf(words[i], sizeof(*words), "%x %g", i * 7919 % 101,
			 strtod("1e-3", NULL) * i);
	qsort(words, 12, sizeof(*words), compare);
	memcpy(block, block + block_size, block_size);
	__asm__ volatile("" ::"r"(block) : "memory");
	free(block);
}

#endif

FRAME void *work(void *seconds)
{
	FOR_SECONDS(*(double *)seconds)
		for (int i = 0; i < 100; i++)
			job();
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 1, 0);
	pthread_t thread;

#if !defined(GMP) && !defined(JPEG)
	block_size = seconds ? 50000 : block_size;
#endif
	job();
	if (!seconds || pthread_create(&thread, NULL, work, &seconds))
		return 0;
	work(&seconds);
	return pthread_join(thread, NULL);
}
