package crontab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Read parses a file. Its errors leave the path for the caller to give.
func Read(path string) (Table, error) {
	data, err := readStart(path)
	if err != nil {
		return Table{}, unreadable(err)
	}
	return parse(data, thisHost(), isSystemFile(path))
}

// readStart stops just past MaxSize, since a device may have no end.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case errors.Is(err, syscall.EISDIR):
		return fmt.Errorf("%w; name the file in it, which in a ConfigMap's volume is called as its key", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; let the user who runs leaderexec read the file", err)
	}
	return fmt.Errorf("%w; give the path of a crontab file", err)
}

// isSystemFile goes by the path, as cron does.
func isSystemFile(path string) bool {
	path, _ = filepath.Abs(path)
	return path == "/etc/crontab" || strings.HasPrefix(path, "/etc/cron.d/")
}

// decode leaves bytes that are not UTF-8 alone, as cron does.
func decode(data []byte) (string, error) {
	switch nul := bytes.IndexByte(data, 0); {
	case len(data) > MaxSize:
		return "", fmt.Errorf("is larger than %d MiB; check that it is the crontab, and move long commands into scripts", MaxSize>>20)
	case bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")):
		return "", errors.New("line 1: is in UTF-16; save the file as UTF-8")
	case nul >= 0:
		return "", fmt.Errorf("line %d: has a NUL byte, as UTF-16 and binary files do; save the file as plain text in UTF-8", 1+bytes.Count(data[:nul], []byte("\n")))
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}
