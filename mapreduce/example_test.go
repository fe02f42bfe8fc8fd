package mapreduce_test

import (
	"context"
	"fmt"
	"iter"
	"log"

	"github.com/spillway/spillway/mapreduce"
	"github.com/spillway/spillway/writable"
)

// This job sums the numbers below 100 by their remainder, and reads its own result.
func Example() {
	byRemainder := func(out *mapreduce.Emitter[int64, int64], numbers iter.Seq2[int64, writable.Null]) error {
		for n := range numbers {
			out.Emit(n%3, n)
		}
		return nil
	}
	ctx := context.Background()
	err := mapreduce.WithTempDir(ctx, func(dir string) error {
		job := mapreduce.Job[int64, int64]{
			Map:     mapreduce.Map(mapreduce.Range(100, 4), byRemainder),
			Combine: mapreduce.Sum[int64](),
			Output:  mapreduce.SequenceOutput(dir),
		}
		if _, err := job.Run(ctx); err != nil {
			return err
		}
		sums, err := mapreduce.ReadAll(ctx, mapreduce.SequenceFiles[int64, int64](dir))
		fmt.Println(sums)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [{0 1683} {1 1617} {2 1650}]
}
