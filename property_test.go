package spillway_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/spillway/spillway"
	"github.com/spillway/spillway/internal/model"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the property test")
	seeds     = flag.Uint64("seeds", 250, "how many seeds the property test tries")
)

func TestEngineMatchesModel(t *testing.T) {
	reached, ran := map[string]int{}, uint64(0)
	paths := map[string]func(spillway.Options, spillway.Stats) bool{
		"no spill": func(_ spillway.Options, s spillway.Stats) bool { return s.Spills == 0 && s.MapOutputRecords > 0 },
		// More bytes went through one ring than it holds, in spills that overlapped collecting.
		"ring wrap-around": func(o spillway.Options, s spillway.Stats) bool {
			return s.OversizedRecords == 0 && s.CombineInputRecords == 0 && s.MapOutputBytes > 2*o.MemoryBytes
		},
		"oversized record":        func(_ spillway.Options, s spillway.Stats) bool { return s.OversizedRecords > 0 },
		"multi-pass merge":        func(_ spillway.Options, s spillway.Stats) bool { return s.IntermediateMerges > 1 },
		"overflowing index cache": func(o spillway.Options, s spillway.Stats) bool { return o.IndexCacheBytes >= 0 && s.IndexDiskBytes > 0 },
		"hash combining": func(_ spillway.Options, s spillway.Stats) bool {
			return s.Spills > 1 && s.SpilledRecords < s.MapOutputRecords/2
		},
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := model.New(rand.NewPCG(seed, 0), 3<<20)
			stats, err := s.Run(t.TempDir())
			if err != nil {
				t.Fatalf("%v\n%v", s, err)
			}
			for path, took := range paths {
				if took(s.Options, stats) {
					reached[path]++
				}
			}
			ran++
		})
	}
	t.Log(reached)
	for path := range paths {
		if reached[path] == 0 && ran >= 100 {
			t.Errorf("no scenario reached: %s", path)
		}
	}
}
