// SPDX-License-Identifier: BSD-2-Clause

// Goroutines with runtime/pprof labels, more of them than there are threads. The function that a
// sample is in says which labels it should have. They start once stdin has ended.
package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var sink uint64

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin() {
	value := uint64(1)
	for i := 0; i < 200000; i++ {
		value = value*6364136223846793005 + 1
	}
	sink = value
}

// By the process's clock, which the others move too, so it also does some work whatever that says.
func burn() {
	for i, until := 0, cpuTime()+300*time.Millisecond; i < 200 || cpuTime() < until; i++ {
		spin()
	}
}

//go:noinline
func bare() { burn() }

//go:noinline
func few() { burn() }

//go:noinline
func many() { burn() }

//go:noinline
func long() { burn() }

// The main thread does the waiting, so that its clock shows it.
func init() { runtime.LockOSThread() }

func main() {
	syscall.SetNonblock(0, true)
	for {
		if _, err := syscall.Read(0, make([]byte, 1)); err == nil {
			break
		}
		spin()
	}

	// The 14th makes a map grow, and is the last, so that the map stays half moved.
	var pairs []string
	for i := 0; i < 14; i++ {
		pairs = append(pairs, "key"+strconv.Itoa(i), strings.Repeat("v", i+1))
	}

	var group sync.WaitGroup
	start := func(work func(), labels ...string) {
		// A constant's page may never have been touched.
		for i := range labels {
			labels[i] = strings.Clone(labels[i])
		}
		group.Add(1)
		pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) {
			go func() { work(); group.Done() }()
		})
	}
	start(bare)
	start(few, "tenant", "acme", "route", "/cart")
	start(many, pairs...)
	start(long, "tenant", "zed", "essay", strings.Repeat("x", 256))
	group.Wait()
}
