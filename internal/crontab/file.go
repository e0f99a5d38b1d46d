package crontab

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Read reads and parses a file. Its errors do not include the path, which the caller should add.
func Read(path string) (Table, error) {
	data, err := readLimited(path)
	if err != nil {
		return Table{}, explainReadError(err)
	}
	return parse(data, thisHost(), isSystemFile(path))
}

// readLimited stops one byte past MaxSize, because the path may be a device that never ends.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// explainReadError removes the path from an error, and adds a remedy.
func explainReadError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case errors.Is(err, syscall.EISDIR):
		return fmt.Errorf("%w; name the file in it, which in a ConfigMap's volume is named after its key", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; let the user who runs leaderexec read the file", err)
	}
	return fmt.Errorf("%w; give the path of a crontab file", err)
}

// isSystemFile reports whether a crontab has a user column. Like cron, it decides by the path alone.
func isSystemFile(path string) bool {
	path, _ = filepath.Abs(path)
	return path == "/etc/crontab" || strings.HasPrefix(path, "/etc/cron.d/")
}

// Byte order marks.
const (
	utf8Mark              = "\ufeff"
	utf16LittleEndianMark = "\xff\xfe"
	utf16BigEndianMark    = "\xfe\xff"
)

// decode checks that data is plain text, and removes any byte order mark. Like cron, it accepts bytes
// that are not valid UTF-8.
func decode(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("is larger than %d MiB; "+
			"check that it is the crontab, and move long commands into scripts", MaxSize>>20)
	}
	text := string(data)
	if strings.HasPrefix(text, utf16LittleEndianMark) || strings.HasPrefix(text, utf16BigEndianMark) {
		return "", LineError{Line: 1, Err: errors.New("is in UTF-16; save the file as UTF-8")}
	}
	if before, _, hasNUL := strings.Cut(text, "\x00"); hasNUL {
		return "", LineError{
			Line: 1 + strings.Count(before, "\n"),
			Err:  errors.New("has a NUL byte, as UTF-16 and binary files do; save the file as plain text in UTF-8"),
		}
	}
	return strings.TrimPrefix(text, utf8Mark), nil
}
