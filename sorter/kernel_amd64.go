//go:build !purego

package sorter

import (
	"golang.org/x/sys/cpu"

	"github.com/spillway/spillway/kvbuffer"
)

// supportedKernels lists the sets that this processor runs, best first.
func supportedKernels() (sets []kernelSet) {
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		sets = append(sets, kernelSet{name: "avx512", isa: avx512, leafEntries: 32, stride: 16})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT {
		sets = append(sets, kernelSet{name: "avx2", isa: avx2, leafEntries: 32, stride: 8})
	}
	return append(sets, goKernels)
}

// partitionVector partitions e[:done], and leaves the rest to its caller.
func partitionVector(e []kvbuffer.Entry, pivot uint64) (done, below int) {
	done = len(e) &^ (kernel.stride - 1)
	switch {
	case kernel.isa == pureGo || done < 2*kernel.stride:
		return 0, 0
	case kernel.isa == avx512:
		return done, partitionAVX512(&e[0], done, pivot)
	}
	return done, partitionAVX2(&e[0], done, pivot)
}

// rankVector is rankGo on e[:n]. It reports false if it leaves the work to that.
func rankVector(e *[maxLeafEntries]kvbuffer.Entry, n int, ranks *[maxLeafEntries]uint64) bool {
	switch {
	case kernel.isa == pureGo || n <= 4:
		return false
	case kernel.isa == avx512:
		rankAVX512(&e[0], n, &ranks[0])
	default:
		rankAVX2(&e[0], n, &ranks[0])
	}
	return true
}

//go:noescape
func partitionAVX512(e *kvbuffer.Entry, n int, pivot uint64) int

//go:noescape
func partitionAVX2(e *kvbuffer.Entry, n int, pivot uint64) int

//go:noescape
func rankAVX512(e *kvbuffer.Entry, n int, ranks *uint64)

//go:noescape
func rankAVX2(e *kvbuffer.Entry, n int, ranks *uint64)
