// SPDX-License-Identifier: BSD-2-Clause
/* Each form of new keeps 40 blocks of 8 MiB, and frees as many. It is a program, or a plug-in. */
#include <cstdio>
#include <new>

#define FRAME extern "C" __attribute__((noinline))

namespace
{
constexpr std::size_t SIZE = std::size_t{ 8 } << 20;

struct Plain {
	char bytes[SIZE];
};

struct alignas(4096) Aligned {
	char bytes[SIZE];
};

void *volatile kept;

template <typename Type> Type *keep(Type *block)
{
	kept = block;
	return block;
}
} // namespace

FRAME void by_new()
{
	keep(new Plain);
	delete keep(new Plain);
}

FRAME void by_array_new()
{
	keep(new char[SIZE]);
	delete[] keep(new char[SIZE]);
}

FRAME void by_nothrow_new()
{
	keep(new (std::nothrow) Plain);
	delete keep(new (std::nothrow) Plain);
}

FRAME void by_aligned_new()
{
	keep(new Aligned);
	delete keep(new Aligned);
}

FRAME int use_every_new()
{
	volatile std::size_t too_much = std::size_t{ 1 } << 60;

	for (int i = 0; i < 40; i++) {
		by_new();
		by_array_new();
		by_nothrow_new();
		by_aligned_new();
	}
	try {
		keep(new (std::nothrow) char[too_much]) || keep(new char[too_much]);
	} catch (const std::bad_alloc &) {
		std::puts("caught");
	}
	return std::fflush(stdout);
}

int main()
{
	return use_every_new();
}
