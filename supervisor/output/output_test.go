package output

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFile(t *testing.T) *os.File {
	file := must(os.Create(filepath.Join(t.TempDir(), "stream")))
	t.Cleanup(func() { file.Close() })
	return file
}

func contentOf(file *os.File) string { return string(must(os.ReadFile(file.Name()))) }

func TestCopyLines(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	full := strings.Repeat("x", maxLineLength)
	for _, tt := range []struct{ name, input, want string }{
		{"nothing", "", ""},
		{"lines", "a\n\nb\n", "job: a\njob: \njob: b\n"},
		{"no final newline", "a\nb", "job: a\njob: b\n"},
		{"longer than the buffer", long + "\n", "job: " + long + "\n"},
		{"longer than the limit", full + "y\n", "job: " + full + "\njob: y\n"},
	} {
		var got strings.Builder
		new(Sink).copyLines(&got, strings.NewReader(tt.input), "job: ")
		if got.String() != tt.want {
			t.Errorf("%s: got %.40q, want %.40q", tt.name, got.String(), tt.want)
		}
	}
}

func TestInputThatTheJobDoesNotReadBlocksNothing(t *testing.T) {
	sink := &Sink{Stdout: newFile(t), Stderr: newFile(t)}
	attempt := must(sink.Labelled("job", strings.Repeat("more than a pipe holds\n", 100_000), nil))
	must(attempt.Stdout.WriteString("out"))
	must(attempt.Stderr.WriteString("err"))
	attempt.Finish()
	sink.Wait()
	if stdout, stderr := contentOf(sink.Stdout), contentOf(sink.Stderr); stdout != "job: out\n" || stderr != "job: err\n" {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestARecordingKeepsBothEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		recording := &Recording{HeadLength: random.IntN(3) * 5000}
		var all string
		for range random.IntN(6) {
			chunk := make([]byte, random.IntN(3*TailLength)>>random.IntN(10))
			for i := range chunk {
				chunk[i] = byte('a' + random.IntN(26))
			}
			recording.add(chunk, false, time.Time{})
			all += string(chunk)
		}
		count := random.IntN(TailLength + 1)
		if got := recording.Tail(count); got != all[max(len(all)-count, 0):] {
			t.Fatalf("the last %d of %d bytes are wrong", count, len(all))
		}
		start, missing, end := recording.All()
		isComplete := len(start)+int(missing)+len(end) == len(all)
		if !isComplete || !strings.HasPrefix(all, start) || !strings.HasSuffix(all, end) {
			t.Fatalf("%d bytes became %d, a gap of %d, and %d", len(all), len(start), missing, len(end))
		}
		if len(recording.head) > recording.HeadLength || len(recording.tail) > TailLength {
			t.Fatalf("kept %d and %d bytes", len(recording.head), len(recording.tail))
		}
	}
}

func TestRecordedOutputIsSafeToShow(t *testing.T) {
	recording := new(Recording)
	recording.add([]byte("é\x1b[2J\x1b[1;31ma\tb\r\n10%\r20%\x00\xff\n"), false, time.Time{})
	const want = "\\u001b[2Ja\tb\n10%\n20%\\u0000\ufffd\n"
	if got := recording.Tail(len(recording.tail) - 1); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAStalledReaderDelaysNeitherTheRecordingNorLosesOutput(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	sink := &Sink{Stdout: writer, Stderr: writer}
	attempt := must(sink.Passthrough(zerolog.Nop()))
	// A process outside the job still has the pipe.
	defer syscall.Close(must(syscall.Dup(int(attempt.Stdout.Fd()))))

	want := strings.Repeat("x", 100_000) // This fills the stalled pipe, and the copier then blocks.
	must(attempt.Stdout.WriteString(want))
	must(attempt.Stderr.WriteString("the end"))
	attempt.Finish()
	if got := attempt.Recording.Tail(8); got != "xthe end" {
		t.Errorf("recorded %q", got)
	}

	go func() {
		sink.Wait()
		writer.Close()
	}()
	if got := string(must(io.ReadAll(reader))); got != want+"the end" {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestALastErrorIsNotPushedOutByEarlierStdout(t *testing.T) {
	now := time.Unix(1000, 0)
	recording := new(Recording)
	recording.add([]byte("warning\n"), true, now)
	recording.add([]byte("much later\n"), false, now.Add(time.Second))
	if got := recording.Tail(100); got != "warning\nmuch later\n" {
		t.Errorf("got %q", got)
	}
	recording.add([]byte("disk full\n"), true, now.Add(2*time.Second))
	recording.add([]byte(strings.Repeat("row\n", 10_000)), false, now.Add(2*time.Second+time.Millisecond))
	recording.add([]byte("left in the pipe\n"), false, time.Time{})
	if got := recording.Tail(100); !strings.HasSuffix(got, "row\nleft in the pipe\ndisk full\n") {
		t.Errorf("got %q", got)
	}
}
