package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

func completionCommand() command {
	return command{name: "completion", arguments: "bash | zsh | fish", summary: "print a shell's completions", help: `
Prints a script with which a shell completes ibprof's commands and flags. The
packages install all three.

Examples:
  source <(ibprof completion bash)
  ibprof completion fish > ~/.config/fish/completions/ibprof.fish`,
		bind: func(*pflag.FlagSet) action {
			return func(_ context.Context, in *invocation) error {
				if err := in.expect(1, 1); err != nil {
					return err
				}
				script := map[string]func([]menu) string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}[in.args[0]]
				if script == nil {
					return usagef("there are completions for bash, zsh and fish, but not for %q", in.args[0])
				}
				_, err := io.WriteString(in.stdout, script(menus(commands())))
				return err
			}
		}}
}

// menu is what may follow some words of a command line: more words of a
// command's name, or else flags and files.
type menu struct {
	after   string
	choices []choice
	flags   []*pflag.Flag
}

type choice struct{ word, meaning string }

// menus puts the commands before their groups, and the top last, so that a shell
// can take the first that fits.
func menus(all []command) []menu {
	var leaves, groups []menu
	top := menu{choices: []choice{{"help", "list the commands, or explain one"}}}
	for _, cmd := range all {
		leaves = append(leaves, menu{after: cmd.name, flags: cmd.shownFlags()})
		group, word, grouped := strings.Cut(cmd.name, " ")
		if !grouped {
			top.choices = append(top.choices, choice{cmd.name, cmd.summary})
			continue
		}
		i := slices.IndexFunc(groups, func(m menu) bool { return m.after == group })
		if i < 0 {
			i, groups = len(groups), append(groups, menu{after: group})
			top.choices = append(top.choices, choice{group, "the " + group + " commands"})
		}
		groups[i].choices = append(groups[i].choices, choice{word, cmd.summary})
	}
	return slices.Concat(leaves, groups, []menu{top})
}

// offers lists a menu's words and flags alike.
func (m menu) offers() []choice {
	offers := slices.Clone(m.choices)
	for _, f := range m.flags {
		_, usage := pflag.UnquoteUsage(f)
		offers = append(offers, choice{"--" + f.Name, usage})
	}
	return offers
}

// pattern matches the words typed so far, with a blank after the last.
func (m menu) pattern() string {
	if m.flags == nil {
		return shellWord(m.after + " ")
	}
	return shellWord(m.after+" ") + "*"
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func bashScript(all []menu) string {
	var cases strings.Builder
	for _, m := range all {
		var words []string
		for _, c := range m.offers() {
			words = append(words, c.word)
		}
		fmt.Fprintf(&cases, "\t%s) words=%s ;;\n", m.pattern(), shellWord(strings.Join(words, " ")))
	}
	return `_ibprof() {
	local words= word=${COMP_WORDS[COMP_CWORD]}
	case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
	*' -- '*) ;;
` + cases.String() + `	esac
	COMPREPLY=()
	if [[ $words != -* || $word == -* ]]; then
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
	fi
}
complete -o default -F _ibprof ibprof
`
}

func zshScript(all []menu) string {
	var cases strings.Builder
	for _, m := range all {
		fmt.Fprintf(&cases, "%s) offers=(\n", m.pattern())
		for _, c := range m.offers() {
			fmt.Fprintf(&cases, "\t%s\n", shellWord(c.word+":"+c.meaning))
		}
		cases.WriteString(") ;;\n")
	}
	return `#compdef ibprof
local -a offers
case "${words[2,CURRENT-1]} " in
*' -- '*) ;;
` + cases.String() + `esac
if (( $#offers )) && [[ $offers[1] != -* || $words[CURRENT] == -* ]]; then
	_describe ibprof offers
else
	_files
fi
`
}

func fishScript(all []menu) string {
	word := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	var script strings.Builder
	script.WriteString(`function __ibprof_after
	set -l words (commandline -opc)
	set -e words[1]
	not contains -- -- $words; and string match -q -- $argv[1] "$words "
end
`)
	for _, m := range all {
		for _, c := range m.choices {
			fmt.Fprintf(&script, "complete -c ibprof -n \"__ibprof_after '%s '\" -f -a %s -d %s\n", m.after, c.word, word(c.meaning))
		}
		for _, f := range m.flags {
			_, usage := pflag.UnquoteUsage(f)
			fmt.Fprintf(&script, "complete -c ibprof -n \"__ibprof_after '%s *'\" -l %s -d %s", m.after, f.Name, word(usage))
			if f.NoOptDefVal == "" {
				script.WriteString(" -r")
			}
			script.WriteString("\n")
		}
	}
	return script.String()
}
