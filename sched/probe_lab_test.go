//go:build lab

package sched_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/sched"
)

// TestMain lets the test binary stand in for ibprof inside a lab.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "ibprof" {
		os.Exit(m.Run())
	}
	if err := probe(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// question and answer carry a call of the Client into a lab and back.
type question struct {
	Scheduler sched.Scheduler
	CacheDir  string
	Job       sched.Job
	From      time.Time
	Steps     []sched.Step
}

type answer struct {
	Job      sched.Job
	Listing  sched.Listing
	Steps    []sched.Step
	Presence sched.Presence
	Private  bool
	Error    string
}

func probe(verb string, args []string) error {
	host, _ := os.Hostname()
	switch verb {
	case "hook":
		return probeHook(host, args)
	case "rank":
		rank, ok := sched.CurrentRank(os.Environ())
		text, err := json.Marshal(rank)
		fmt.Printf("rank %v %s\n", ok, text)
		return err
	case "launch":
		return probeLaunch(host, args)
	}
	var q question
	if err := json.Unmarshal([]byte(args[0]), &q); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(probeClient(verb, q))
}

// probeHook leaves the event in /etc/ibprof, which all nodes share.
func probeHook(host string, args []string) error {
	event, err := sched.SlurmEvent(os.Environ(), host)
	if args[0] == "pbs" {
		event, err = sched.PBSEvent(args[1:], os.Environ(), host)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(event.Job)
	name := fmt.Sprintf("/etc/ibprof/%s-%s-%s", event.Job.RunName(), event.Job.Node, event.Phase)
	return errors.Join(err, os.WriteFile(name+"~", text, 0o644), os.Rename(name+"~", name))
}

// probeLaunch runs a command while a task waits on each node for a line of input.
func probeLaunch(host string, command []string) error {
	a, err := sched.CurrentAllocation(os.Environ(), host)
	if err != nil {
		return err
	}
	client := sched.Client{Scheduler: a.Job.Scheduler, Environ: os.Environ()}
	launches, err := client.Launch(context.Background(), a, []string{"/bin/sh", "-c", `echo "up $(hostname)"; read -r word; echo "$word $(hostname)"; cat`})
	if err != nil {
		return err
	}
	for _, l := range launches {
		cmd := exec.Command(l.Args[0], l.Args[1:]...)
		cmd.Env, cmd.Stderr = l.Env, os.Stderr
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			return err
		}
		lines := bufio.NewScanner(out)
		for i := 0; l.Channel && i < len(l.Nodes) && lines.Scan(); i++ {
			fmt.Println(lines.Text())
		}
		defer func() {
			fmt.Fprintln(in, "down")
			in.Close()
			for lines.Scan() {
				fmt.Println(lines.Text())
			}
			if err := cmd.Wait(); err != nil {
				fmt.Println(strings.Join(l.Args, " "), err)
			}
		}()
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func probeClient(verb string, q question) (a answer) {
	ctx := context.Background()
	c := sched.Client{Scheduler: q.Scheduler, CacheDir: q.CacheDir, CachePause: 100 * time.Millisecond, Timeout: time.Minute}
	var err error
	switch verb {
	case "describe":
		a.Job, err = c.Describe(ctx, q.Job, time.Now())
	case "outcome":
		a.Job, err = c.Outcome(ctx, q.Job)
	case "running":
		a.Listing, err = c.Running(ctx)
	case "during":
		a.Listing, err = c.During(ctx, q.From, time.Now())
	case "steps":
		a.Steps, err = c.Steps(ctx, q.Job, q.Steps)
	case "private":
		a.Private, err = c.Private(ctx)
	case "presence":
		a.Presence, err = c.Presence(ctx, q.Job)
	case "local-presence":
		c.BinDir = "/nonexistent"
		a.Presence, err = c.Presence(ctx, q.Job)
	}
	if err != nil {
		a.Error = err.Error()
	}
	return a
}
