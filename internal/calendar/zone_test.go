package calendar

import (
	"archive/zip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// zoneFiles lists the database that Go embeds.
func zoneFiles(t *testing.T) []*zip.File {
	root := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output())))
	archive := must(zip.OpenReader(filepath.Join(root, "lib/time/zoneinfo.zip")))
	defer archive.Close()
	if len(archive.File) < 500 {
		t.Fatalf("only %d zones", len(archive.File))
	}
	return archive.File
}

func TestZonesInAnyLetterCase(t *testing.T) {
	for _, file := range zoneFiles(t) {
		name := file.Name
		sloppy := " " + strings.ToLower(strings.ReplaceAll(name, "_", " ")) + "\r"
		for _, typed := range []string{name, strings.ToUpper(name), sloppy} {
			zone, err := ParseZone(typed)
			if slices.Contains(abbreviations, name) {
				if err == nil {
					t.Errorf("the abbreviation %q was accepted", typed)
				}
			} else if err != nil || zone.name != name {
				t.Errorf("%q gave %v, %v", typed, zone, err)
			}
		}
	}
}

func TestPOSIXRules(t *testing.T) {
	berlin := must(ParseZone("Europe/Berlin"))
	rules := Zone{rules: posixRules("CET-1CEST,M3.5.0,M10.5.0/3")}
	for at := time.Unix(1_800_000_000, 0); at.Year() < 2029; at = at.Add(time.Hour) {
		if rules.offset(at) != berlin.offset(at) {
			t.Fatalf("at %v the offset is %v", at, rules.offset(at))
		}
	}
	for _, name := range []string{"CEST", "Europe/Berln", "Etc/GMT+99", "x"} {
		if posixRules(name) != nil {
			t.Errorf("%s was accepted as a rule", name)
		}
	}
}
