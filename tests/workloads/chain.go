// Burns argv[1] seconds of CPU under main.main > main.outer > main.inlined > main.middle, in the
// way that argv[2] names. chain_cgo.go adds ways that go through C.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

var sink uint64

var ways = map[string]func(uint64) uint64{
	"leaf":    leaf,
	"clock":   readClock,
	"switch":  switchStacks,
	"signal":  signalSelf,
	"yield":   yield,
	"grow":    growStacks,
	"preempt": preemptSelf,
}

// It calls nothing and has no locals, so it gets no frame.
//
//go:noinline
func leaf(x uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		x = x*6364136223846793005 + 1
	}
	return x
}

// The runtime calls the vDSO on the thread's own stack.
func readClock(x uint64) uint64 {
	for i := 0; i < 10000; i++ {
		x += uint64(time.Now().UnixNano())
	}
	return x
}

var trace [4096]byte

// runtime.Stack does its work under runtime.systemstack.
func switchStacks(x uint64) uint64 {
	for i := 0; i < 200; i++ {
		x += uint64(runtime.Stack(trace[:], false))
	}
	return x
}

// The runtime handles this signal on a stack of its own, and does nothing about it.
func signalSelf(x uint64) uint64 {
	process := os.Getpid()

	runtime.LockOSThread()
	for i, thread := 0, syscall.Gettid(); i < 1000; i++ {
		if err := syscall.Tgkill(process, thread, syscall.SIGWINCH); err != nil {
			panic(err)
		}
	}
	return x
}

//go:noinline
func descend(depth uint64) uint64 {
	var room [64]uint64

	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[3]
}

//go:noinline
func newcomer(done chan uint64) {
	done <- descend(60)
}

// Each new goroutine has a small stack, which the runtime has to copy as it grows.
func growStacks(x uint64) uint64 {
	done := make(chan uint64)

	for i := 0; i < 100; i++ {
		go newcomer(done)
		x += <-done
	}
	return x
}

func yield(x uint64) uint64 {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
	return x
}

// Go offers no other way to name one of the runtime's own functions.
func runtimeFunction(name string) func() {
	pc, _, _, _ := runtime.Caller(0)
	for runtime.FuncForPC(pc).Name() != name {
		pc -= 16
	}
	closure := &struct{ code uintptr }{runtime.FuncForPC(pc).Entry()}
	return *(*func())(unsafe.Pointer(&closure))
}

var asyncPreempt func()

// The runtime's signal handler fakes this call, but too seldom for samples to land in it.
// This works on x86-64 only.
func preemptSelf(x uint64) uint64 {
	if asyncPreempt == nil {
		asyncPreempt = runtimeFunction("runtime.asyncPreempt")
	}
	for i := 0; i < 1000; i++ {
		asyncPreempt()
	}
	return x
}

//go:noinline
func middle(work func(uint64) uint64) uint64 {
	return work(sink) + 1
}

func inlined(work func(uint64) uint64) {
	sink = middle(work)
}

func cpuSeconds() float64 {
	var usage syscall.Rusage

	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func outer(seconds float64, work func(uint64) uint64) {
	for cpuSeconds() < seconds {
		inlined(work)
	}
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	outer(seconds, ways[os.Args[2]])
}
