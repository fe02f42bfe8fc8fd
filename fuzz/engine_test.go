package fuzz_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/spillway/spillway"
	"github.com/spillway/spillway/internal/model"
)

// steered makes its first choices from the fuzzer's bytes, one each, and the rest from a seed.
type steered struct {
	choices []byte
	rest    rand.Source
}

func (s *steered) Uint64() uint64 {
	if len(s.choices) == 0 {
		return s.rest.Uint64()
	}
	b := s.choices[0]
	s.choices = s.choices[1:]
	return uint64(b)*0x0101010101010101 | 1<<8
}

// FuzzEngine steers a whole task's options and shapes, and compares it with the model.
func FuzzEngine(f *testing.F) {
	f.Add([]byte{}, uint64(1))
	f.Add([]byte("\xfe\x01\x33\x81\x02\x10\x47\x99\xc3\x05\x77"), uint64(2))
	f.Fuzz(func(t *testing.T, choices []byte, seed uint64) {
		s := model.New(&steered{choices[:min(len(choices), 64)], rand.NewPCG(seed, 0)}, 300<<10)
		if _, err := s.Run(t.TempDir()); err != nil {
			t.Fatalf("%v\n%v", s, err)
		}
	})
}

// FuzzKeyBytes lets the fuzzer write the keys themselves, for a sort in memory or a merge of many spills.
func FuzzKeyBytes(f *testing.F) {
	f.Add([]byte("b,a,a\x00,,shared prefix 2,shared prefix 1,a"), uint8(3), uint8(40))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte, threshold, partitions uint8) {
		o := spillway.Options{Dirs: []string{dir}, MemoryBytes: spillway.MinMemoryBytes, SpillThreshold: float64(1+int(threshold)) / 1024, Partitions: 1 + int(partitions%64)}
		task, err := spillway.NewTask(context.Background(), o)
		if err != nil {
			t.Fatal(err)
		}
		var records []model.Record
		for key := range bytes.SplitSeq(text, []byte(",")) {
			r := model.Record{Partition: o.Partitions - 1, Key: key, Value: []byte{byte(len(records))}}
			records, err = append(records, r), errors.Join(err, task.CollectTo(r.Partition, r.Key, r.Value))
		}
		got, readErr := model.ReadAll(o.Partitions, task.Sorted)
		if err := errors.Join(err, readErr, model.Diff(got, model.Sorted(records, bytes.Compare)), task.Close()); err != nil {
			t.Fatal(err)
		}
	})
}
