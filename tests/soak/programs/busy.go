// Works in goroutines, C and children until its input ends, and prints each distinct result.
package main

// #include <stdlib.h>
import "C"

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sort"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

func compute() string {
	hash := sha256.New()
	for number := 0; number < 1000; number++ {
		text := C.CString(strings.Repeat("x", number%700))
		io.WriteString(hash, C.GoString(text))
		C.free(unsafe.Pointer(text))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Go makes these calls itself, on a small stack. Its own signals can cut a write short.
func stream() string {
	var ends [2]int
	syscall.Pipe2(ends[:], syscall.O_CLOEXEC)
	reader, writer := os.NewFile(uintptr(ends[0]), ""), os.NewFile(uintptr(ends[1]), "")
	defer reader.Close()
	go func() {
		writer.Write([]byte(strings.Repeat("0123456", 50000)))
		writer.Close()
	}()
	received, failure := io.ReadAll(reader)
	return fmt.Sprintf("%x %v", sha256.Sum256(received), failure)
}

func spawn() string {
	time.Sleep(100 * time.Millisecond)
	output, failure := exec.Command("sh", "-c", "echo child; exit 3").Output()
	return fmt.Sprint(string(output), failure)
}

func main() {
	var results sync.Map
	var working sync.WaitGroup
	ending := make(chan bool)
	for _, work := range []func() string{compute, stream, spawn} {
		working.Add(1)
		go func(work func() string) {
			defer working.Done()
			for {
				results.Store(work(), true)
				select {
				case <-ending:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		}(work)
	}
	fmt.Println("ready")
	io.ReadAll(os.Stdin)
	close(ending)
	working.Wait()
	var lines []string
	results.Range(func(line, _ any) bool {
		lines = append(lines, line.(string))
		return true
	})
	sort.Strings(lines)
	fmt.Println(strings.Join(lines, "\n"))
}
