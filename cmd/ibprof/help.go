package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

func writeOverview(w io.Writer, all []command) {
	fmt.Fprint(w, "ibprof shows what a batch job did to the network and the file system, and what\nthey did to it.\n\n")
	writeCommands(w, all)
	fmt.Fprint(w, `
Examples:
  ibprof run -- ./my_app     profile a command
  ibprof demo                see a report of a simulated job
  ibprof help run            the flags and examples of a command
`)
}

// writeGroup lists the commands that begin with one word.
func writeGroup(w io.Writer, word string, group []command) {
	writeCommands(w, group)
	fmt.Fprintf(w, "\n\"ibprof help %s COMMAND\" gives the flags and examples of one.\n", word)
}

func writeCommands(w io.Writer, commands []command) {
	fmt.Fprintln(w, "Commands:")
	for _, cmd := range commands {
		fmt.Fprintf(w, "  %-16s %s\n", cmd.name, cmd.summary)
	}
}

func (cmd *command) usage() string {
	return strings.TrimSpace("ibprof " + cmd.name + " [flags] " + cmd.arguments)
}

func (cmd *command) writeHelp(w io.Writer, flags *pflag.FlagSet) {
	fmt.Fprintf(w, "Usage: %s\n\n%s\n\nFlags:\n%s", cmd.usage(), fill(strings.TrimSpace(cmd.help)), flags.FlagUsagesWrapped(helpWidth))
}

const helpWidth = 80

// fill wraps the paragraphs that have no indented line, such as an example.
func fill(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, " ") || strings.Contains(paragraph, "\n ") {
			continue
		}
		lines := []string{""}
		for word := range strings.FieldsSeq(paragraph) {
			if last := &lines[len(lines)-1]; len(*last)+1+len(word) <= helpWidth {
				*last = strings.TrimSpace(*last + " " + word)
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n")
}
