package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <stdint.h>

void moveStack(void);

static __attribute__((noipa)) uint64_t c_leaf(uint64_t x, int rounds)
{
	for (int i = 0; i < rounds; i++)
		x = x * 6364136223846793005 + 1;
	return x;
}

static __attribute__((noipa)) uint64_t c_outer(uint64_t x, int rounds, int calls_back)
{
	if (calls_back)
		moveStack();
	return c_leaf(x, rounds) + 1;
}
*/
import "C"

//go:noinline
func callC(x uint64) uint64 {
	return uint64(C.c_outer(C.uint64_t(x), 1000000, 0))
}

// Most of the time goes on the way to C and back.
func crossOften(x uint64) uint64 {
	for i := 0; i < 10000; i++ {
		x = uint64(C.c_outer(C.uint64_t(x), 0, 0))
	}
	return x
}

//go:noinline
func decoy(depth int) {
	if depth > 0 {
		decoy(depth - 1)
	}
}

// Outgrows the stack that C was called from, and has another goroutine fill that with its frames.
//
//export moveStack
func moveStack() {
	decoy(2000)
	finished := make(chan bool)
	go func() {
		decoy(2000)
		finished <- true
	}()
	<-finished
}

// The stack is grown first, to a size that the runtime hands on to whoever next grows that far.
//
//go:noinline
func callCAndMove(x uint64) uint64 {
	decoy(400)
	return uint64(C.c_outer(C.uint64_t(x), 10000000, 1))
}

var results = make(chan uint64)

func newGoroutine() {
	results <- callCAndMove(sink)
}

func init() {
	ways["c"] = callC
	ways["cross"] = crossOften
	ways["move"] = func(uint64) uint64 {
		go newGoroutine()
		return <-results
	}
}
