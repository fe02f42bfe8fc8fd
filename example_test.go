package spillway_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/spillway/spillway"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	task, err := spillway.NewTask(context.Background(), spillway.Options{})
	check(err)
	defer func() { check(task.Close()) }()
	for _, word := range []string{"weir", "dam", "sluice"} {
		check(task.Collect([]byte(word), nil))
	}
	r, err := task.Sorted(0)
	check(err)
	for r.Next() {
		fmt.Printf("%s\n", r.Key())
	}
	check(r.Err())
	// Output:
	// dam
	// sluice
	// weir
}

// start returns a task that has collected some key=value pairs.
func start(o spillway.Options, pairs string) *spillway.Task {
	task, err := spillway.NewTask(context.Background(), o)
	check(err)
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		check(task.Collect([]byte(key), []byte(value)))
	}
	return task
}

// show prints what a reader has, on one line.
func show(r *spillway.Reader, err error) {
	check(err)
	var pairs []string
	for r.Next() {
		pairs = append(pairs, strings.TrimSuffix(fmt.Sprintf("%s=%s", r.Key(), r.Value()), "="))
	}
	check(r.Close())
	fmt.Println(strings.Join(pairs, " "))
}

func ExampleCombiner() {
	task := start(spillway.Options{Combiner: spillway.SumUint64}, "")
	one := binary.BigEndian.AppendUint64(nil, 1)
	for word := range bytes.FieldsSeq([]byte("to be or not to be")) {
		check(task.Collect(word, one))
	}
	r, err := task.Sorted(0)
	check(err)
	for r.Next() {
		fmt.Printf("%s:%d ", r.Key(), binary.BigEndian.Uint64(r.Value()))
	}
	check(r.Err())
	check(task.Close())
	// Output: be:2 not:1 or:1 to:2
}

func ExampleFold() {
	join := spillway.Fold(func(_, acc, value []byte) ([]byte, error) { return append(append(acc, ','), value...), nil })
	task := start(spillway.Options{Combiner: join}, "b=1 a=2 b=3")
	show(task.Sorted(0))
	check(task.Close())
	// Output: a=2 b=1,3
}

func ExampleReduce() {
	firstTwo := spillway.Reduce(func(_ []byte, values iter.Seq[[]byte], emit func([]byte)) error {
		n := 0
		for v := range values {
			if n++; n > 2 {
				break
			}
			emit(v)
		}
		return nil
	})
	task := start(spillway.Options{Combiner: firstTwo}, "b=1 a=2 b=3 b=4")
	show(task.Sorted(0))
	check(task.Close())
	// Output: a=2 b=1 b=3
}

func ExampleOrder() {
	backwards := spillway.Order{Compare: func(a, b []byte) int { return bytes.Compare(b, a) }}
	task := start(spillway.Options{Order: backwards}, "dam weir sluice")
	show(task.Sorted(0))
	check(task.Close())
	// Output: weir sluice dam
}

// An order that supplies a prefix stays on the fast path.
func ExampleOrder_prefix() {
	shortestFirst := spillway.Order{Name: "shortest first", Distinct: true, Prefix: func(buf, key []byte) []byte {
		return append(binary.BigEndian.AppendUint32(buf, uint32(len(key))), key...)
	}}
	task := start(spillway.Options{Order: shortestFirst}, "sluice weir dam lock")
	show(task.Sorted(0))
	check(task.Close())
	// Output: dam lock weir sluice
}

func ExampleRangePartitioner() {
	sample := bytes.Fields([]byte("c j p w"))
	task := start(spillway.Options{Partitions: 2, Partitioner: spillway.RangePartitioner(spillway.Order{}, sample)}, "weir dam sluice lock")
	show(task.Sorted(0))
	show(task.Sorted(1))
	check(task.Close())
	// Output:
	// dam lock
	// sluice weir
}

// Keys sort by user and time, and group by user.
func ExampleReader_Groups() {
	task := start(spillway.Options{}, "bob/09:30=logout ann/09:10=login bob/09:00=login")
	user := func(key []byte) []byte { return key[:bytes.IndexByte(key, '/')] }
	r, err := task.Sorted(0)
	check(err)
	for key, events := range r.Groups(func(a, b []byte) bool { return bytes.Equal(user(a), user(b)) }) {
		fmt.Printf("%s:", user(key))
		for event := range events {
			fmt.Printf(" %s", event)
		}
		fmt.Println()
	}
	check(r.Err())
	check(task.Close())
	// Output:
	// ann: login
	// bob: login logout
}

func ExampleTask_Producer() {
	task := start(spillway.Options{Producers: 2}, "")
	done := make(chan error)
	for i, value := range []string{"first", "second"} {
		go func() { done <- task.Producer(i).Collect([]byte("key"), []byte(value)) }()
	}
	check(<-done)
	check(<-done)
	show(task.Sorted(0))
	check(task.Close())
	// Output: key=first key=second
}

// commit writes pairs to a new output in dir.
func commit(dir, name, pairs string) string {
	task, path := start(spillway.Options{Codec: spillway.Zstd}, pairs), filepath.Join(dir, name)
	check(task.Commit(path))
	check(task.Close())
	return path
}

func tempDir() (dir string, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	return dir, func() { check(os.RemoveAll(dir)) }
}

func ExampleOpen() {
	dir, remove := tempDir()
	defer remove()
	out, err := spillway.Open(commit(dir, "file.out", "weir dam sluice lock"), spillway.OpenOptions{})
	check(err)
	show(out.Sorted(0))
	show(out.Seek(0, []byte("m")))
	check(out.Close())
	// Output:
	// dam lock sluice weir
	// sluice weir
}

func ExampleTask_IncludePartition() {
	dir, remove := tempDir()
	defer remove()
	reducer := start(spillway.Options{}, "")
	check(reducer.IncludePartition(commit(dir, "map0.out", "weir dam"), 0))
	check(reducer.IncludePartition(commit(dir, "map1.out", "sluice lock"), 0))
	show(reducer.Sorted(0))
	check(reducer.Close())
	// Output: dam lock sluice weir
}

func ExampleOutput_Stored() {
	dir, remove := tempDir()
	defer remove()
	out, err := spillway.Open(commit(dir, "file.out", "weir dam"), spillway.OpenOptions{})
	check(err)
	stored, lengths, err := out.Stored(0)
	check(err)
	sent, err := io.ReadAll(stored) // Or io.Copy to a connection.
	check(err)
	check(out.Close())

	receiver := start(spillway.Options{Codec: out.Codec()}, "")
	check(receiver.IncludeSegment(bytes.NewReader(sent), "map 0", lengths))
	show(receiver.Sorted(0))
	check(receiver.Close())
	// Output: dam weir
}

func ExamplePool() {
	pool := spillway.NewPool(256 << 20)
	a, b := start(spillway.Options{Pool: pool}, "weir dam"), start(spillway.Options{Pool: pool}, "sluice lock")
	show(a.Sorted(0))
	show(b.Sorted(0))
	check(a.Close())
	check(b.Close())
	// Output:
	// dam weir
	// lock sluice
}

// Scratch data goes to two directories, encrypted, and may take 10 GiB of them.
func ExampleOptions_scratch() {
	disk1, remove1 := tempDir()
	defer remove1()
	disk2, remove2 := tempDir()
	defer remove2()
	task := start(spillway.Options{Dirs: []string{disk1, disk2}, Encrypt: true, DiskQuotaBytes: 10 << 30}, "weir dam")
	show(task.Sorted(0))
	check(task.Close())
	// Output: dam weir
}

func ExampleOptions_sort() {
	task := start(spillway.Options{Sort: sort.Sort}, "weir dam")
	show(task.Sorted(0))
	check(task.Close())
	// Output: dam weir
}

func ExampleTask_Stats() {
	task := start(spillway.Options{Logger: slog.Default()}, "weir=1 dam=2")
	s := task.Stats()
	fmt.Println(s.Phase, s.MapOutputRecords, s.MapOutputBytes, s.Spills)
	check(task.Close())
	// Output: collecting 2 9 0
}
