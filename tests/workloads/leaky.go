// leaky SIZE TOTAL CHURNS [PROFILE]: as the scene "leak" of leaky.c. Before it prints "done", it
// writes its own heap profile, if it is given a path.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
)

var (
	leaked [][]byte
	kept   []byte
)

// This is inlined, and so has no frame of its own.
func newBlock(size int) []byte {
	return make([]byte, size)
}

//go:noinline
func leak(size int) {
	leaked = append(leaked, newBlock(size))
}

//go:noinline
func churn(size int) {
	kept = make([]byte, size)
}

func number(index int) int {
	value, _ := strconv.Atoi(os.Args[index])
	return value
}

func main() {
	// Go can sample the first allocation on each processor, however small, as 512 KiB.
	runtime.GOMAXPROCS(1)
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for done := 0; done < number(2); done += number(1) {
			leak(number(1))
			for i := 0; i < number(3); i++ {
				churn(number(1))
			}
		}
		runtime.GC()
		if len(os.Args) > 4 {
			file, _ := os.Create(os.Args[4])
			pprof.WriteHeapProfile(file)
			file.Close()
		}
		fmt.Println("done")
	}
}
