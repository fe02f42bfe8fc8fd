//go:build !amd64 || purego

package sorter

import "github.com/spillway/spillway/kvbuffer"

func supportedKernels() []kernelSet { return []kernelSet{goKernels} }

func partitionVector([]kvbuffer.Entry, uint64) (done, below int) { return 0, 0 }

func rankVector(*[maxLeafEntries]kvbuffer.Entry, int, *[maxLeafEntries]uint64) bool { return false }
