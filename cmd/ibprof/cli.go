package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/internal/settings"
)

// command is one subcommand. Each has a file of its own.
type command struct {
	// name may be two words, as "fabric diff" is.
	name string
	// arguments is the usage line after the flags.
	arguments string
	// summary is one line; help is the paragraphs above the flags, with examples.
	summary, help string
	// bind declares the flags, and returns what to do once they are set.
	bind   func(flags *pflag.FlagSet) action
	manner manner
}

// manner is how a command takes mistakes.
type manner int

const (
	strict manner = iota
	// lenient commands have a job to protect. They take flags only before their
	// first argument, and call invocation.settings themselves.
	lenient
	// silent commands are lenient, and get a bad flag from invocation.settings too.
	silent
)

type action func(ctx context.Context, in *invocation) error

// console is a process's surroundings, which tests replace.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	environ        []string
}

// invocation is one use of a command.
type invocation struct {
	*console
	args []string
	// usage is the command's line of usage.
	usage string
	// settings fills the flags from variables and the file.
	settings func() error
}

// usageError is a mistake in the command line or the settings: exit status 2.
type usageError struct{ error }

func usagef(format string, values ...any) error { return usageError{fmt.Errorf(format, values...)} }

// exitStatus ends the process with a status, and nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// execute runs a command line, and gives the exit status.
func execute(all []command, args []string, c *console) int {
	cmd, rest, err := choose(all, args, c)
	if cmd != nil {
		err = cmd.execute(all, rest, c)
	}
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	}
	c.say("%v", err)
	if !errors.As(err, &usageError{}) {
		return 1
	}
	if cmd != nil {
		c.say("see \"ibprof %s --help\"", cmd.name)
	}
	return 2
}

// choose finds the command. Without one it has printed help, or returns an error.
func choose(all []command, args []string, c *console) (*command, []string, error) {
	asksHelp := func(arg string) bool { return arg == "help" || arg == "--help" || arg == "-h" }
	switch {
	case len(args) == 0:
		writeOverview(c.stderr, all)
		return nil, nil, exitStatus(2)
	case asksHelp(args[0]) && len(args) == 1:
		writeOverview(c.stdout, all)
		return nil, nil, nil
	case asksHelp(args[0]):
		args = append(slices.Clone(args[1:]), "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	var group []command
	for i, cmd := range all {
		words := strings.Fields(cmd.name)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
			return &all[i], args[len(words):], nil
		} else if words[0] == args[0] {
			group = append(group, cmd)
		}
	}
	switch {
	case len(group) > 0 && len(args) > 1 && asksHelp(args[1]):
		writeGroup(c.stdout, args[0], group)
		return nil, nil, nil
	case len(group) > 0:
		writeGroup(c.stderr, args[0], group)
		return nil, nil, exitStatus(2)
	}
	return nil, nil, usagef("there is no command %q; \"ibprof help\" lists them", args[0])
}

func (cmd *command) flags() (*pflag.FlagSet, action) {
	flags := pflag.NewFlagSet(cmd.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.SetInterspersed(cmd.manner == strict)
	act := cmd.bind(flags)
	flags.String("config", "", "the settings `file` (default "+settings.DefaultFile+")")
	return flags, act
}

func (cmd *command) execute(all []command, args []string, c *console) error {
	flags, act := cmd.flags()
	flagErr := flags.Parse(args)
	source := settings.Source{Environ: c.environ, Commands: func() map[string]*pflag.FlagSet {
		byName := map[string]*pflag.FlagSet{}
		for i := range all {
			byName[all[i].name], _ = all[i].flags()
		}
		return byName
	}}
	in := &invocation{console: c, args: flags.Args(), usage: cmd.usage(), settings: func() error { return errors.Join(flagErr, source.Apply(cmd.name, flags)) }}
	err := flagErr
	if err == nil && cmd.manner == strict {
		err = in.settings()
	}
	if err == nil || cmd.manner == silent && !errors.Is(err, pflag.ErrHelp) {
		err = act(context.Background(), in)
	} else if !errors.Is(err, pflag.ErrHelp) {
		return usageError{err}
	}
	if errors.Is(err, pflag.ErrHelp) {
		cmd.writeHelp(c.stdout, flags)
		return nil
	}
	return err
}

// say tells the user something beside the output.
func (c *console) say(format string, values ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, values...)) {
		fmt.Fprintln(c.stderr, "ibprof:", plaintext.Terminal(strings.TrimSuffix(line, "\n")))
	}
}

// expect checks the number of arguments; a negative most is no limit.
func (in *invocation) expect(least, most int) error {
	if n := len(in.args); n < least {
		return usagef("an argument is missing; the usage is: %s", in.usage)
	} else if most >= 0 && n > most {
		return usagef("unexpected argument %q", in.args[most])
	}
	return nil
}

// untilSignal is for commands that run until they are told to end.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
}

func isTerminal(w io.Writer) bool {
	f, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}
