// Package progressbar draws progress bars on a terminal.
package progressbar

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Interval is the time between frames, and before the first.
const Interval = 100 * time.Millisecond

const steps = 1000

// A Frame is what a bar shows at one moment.
type Frame struct {
	Label    string
	Fraction float64 // Negative if unknown.
	Detail   string
}

// CanDraw reports whether out is a terminal that can redraw a line.
func CanDraw(out io.Writer) bool {
	f, ok := out.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Show draws a bar for each poll function, if [CanDraw] allows, until hide
// erases them. All these functions may run on any goroutine.
func Show(out io.Writer, polls ...func() Frame) (hide func()) {
	if !CanDraw(out) {
		return func() {}
	}
	screen := mpb.New(mpb.WithOutput(out), mpb.WithWidth(40), mpb.WithRefreshRate(Interval))
	bars := make([]*mpb.Bar, len(polls))
	for i, poll := range polls {
		bars[i] = addBar(screen, poll)
	}
	return sync.OnceFunc(func() {
		for _, bar := range bars {
			bar.Abort(true)
		}
		screen.Wait()
	})
}

func addBar(screen *mpb.Progress, poll func() Frame) *mpb.Bar {
	polling := func(filler mpb.BarFiller) mpb.BarFiller {
		return mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
			fraction := poll().Fraction
			if fraction < 0 {
				return nil
			}
			s.Current, s.Total = int64(min(fraction, 1)*steps), steps
			return filler.Fill(w, s)
		})
	}
	return screen.AddBar(0, // With no total, only Abort ends it.
		mpb.BarFillerMiddleware(polling),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return poll().Label })),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return poll().Detail })),
	)
}
