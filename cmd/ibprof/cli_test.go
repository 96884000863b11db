package main

import (
	"strings"
	"testing"
)

func callCLI(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = execute(commands(), args, &console{strings.NewReader(""), &out, &errs, []string{"IBPROF_CONFIG=/dev/null"}})
	return out.String(), errs.String(), status
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	overview, _, _ := callCLI("help")
	for _, cmd := range commands() {
		help, _, status := callCLI(append(strings.Fields(cmd.name), "--help")...)
		_, examples, _ := strings.Cut(help, "Examples:")
		if status != 0 || !strings.Contains(examples, "ibprof "+cmd.name) || !strings.Contains(overview, cmd.summary) {
			t.Errorf("%s: exit status %d with the help\n%s", cmd.name, status, help)
		}
		for line := range strings.SplitSeq(help+overview, "\n") {
			if len([]rune(line)) > 80 {
				t.Errorf("%s: wider than 80 columns: %s", cmd.name, line)
			}
		}
	}
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "Commands:",
		"profile":                   `no command "profile"`,
		"run":                       "name a command",
		"run --interval 1ms true":   "less than the least, 10ms",
		"capture --sources hca,gpu": `"gpu" is not one of`,
		"capture --devices [":       "not a pattern",
		"capture --host a/b":        "not a host name",
		"report --format pdf":       `"pdf" is not one of`,
		"merge":                     "an argument is missing; the usage is: ibprof merge [flags] SESSION",
		"fabric":                    "ibprof help fabric COMMAND",
		"export s nonsense":         `no table "nonsense"`,
		"prune":                     "--older-than",
	} {
		if _, stderr, status := callCLI(strings.Fields(line)...); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("ibprof %s: exit status %d with %q, want 2 with %q", line, status, stderr, want)
		}
	}
	if _, stderr, status := callCLI("report", t.TempDir()); status != 1 || !strings.Contains(stderr, "not an ibprof session") {
		t.Errorf("a report of an empty folder: exit status %d with %q", status, stderr)
	}
}
