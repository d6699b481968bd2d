package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <stdint.h>

__attribute__((noipa)) uint64_t c_leaf(uint64_t x)
{
	for (int i = 0; i < 1000000; i++)
		x = x * 6364136223846793005 + 1;
	return x;
}

__attribute__((noipa)) uint64_t c_outer(uint64_t x)
{
	return c_leaf(x) + 1;
}
*/
import "C"

func callC(x uint64) uint64 {
	return uint64(C.c_outer(C.uint64_t(x)))
}

func init() {
	ways["c"] = callC
}
