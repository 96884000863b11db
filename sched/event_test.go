package sched_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/sched"
)

func TestSlurmEvent(t *testing.T) {
	old, err := sched.SlurmEvent(strings.Fields("SLURM_SCRIPT_CONTEXT=prolog_slurmd SLURM_JOBID=4711 SLURM_UID=0 SLURM_NODELIST=n[1-2]"), "n2.site")
	must(t, err)
	same(t, "an old prolog", sched.Event{Phase: sched.Begin, Job: sched.Job{
		Scheduler: sched.Slurm, Cluster: "slurm", ID: "4711", UID: new(0), Nodes: []string{"n1", "n2"}, Node: "n2",
	}}, old)

	epilog := strings.Fields(`SLURM_SCRIPT_CONTEXT=epilog_slurmd SLURM_JOB_ID=4711 SLURM_JOB_RESTART_COUNT=2 SLURM_JOB_NODELIST=n1
		SLURMD_NODENAME=n1 SLURM_JOB_ACCOUNT=(null) SLURM_CLUSTER_NAME=../x SLURM_JOB_START_TIME=86400`)
	for status, want := range map[string]*sched.Exit{
		"SLURM_JOB_EXIT_CODE=256": {Code: 1}, "SLURM_JOB_EXIT_CODE2=0:9": {Signal: 9}, "SLURM_JOB_EXIT_CODE=0": nil, "SLURM_JOB_EXIT_CODE=4294967294": nil,
	} {
		e, err := sched.SlurmEvent(append([]string{status}, epilog...), "other")
		must(t, err)
		same(t, status, want, e.Job.Exit)
		same(t, "the rest", `end 4711 4711 _x "" true 1970-01-02`,
			fmt.Sprintf("%s %d %s %s %q %v %.10s", e.Phase, e.Job.Number(), e.Job.RunName(), e.Job.Cluster, e.Job.Account, e.Job.Leader, e.Job.Start))
	}
	for env, want := range map[string]string{
		"": "SLURM_SCRIPT_CONTEXT",
		"SLURM_SCRIPT_CONTEXT=epilog_slurmctld SLURM_JOB_ID=1":                 "Prolog= and Epilog=",
		"SLURM_SCRIPT_CONTEXT=prolog_slurmd":                                   "SLURM_JOB_ID",
		"SLURM_SCRIPT_CONTEXT=prolog_slurmd SLURM_JOB_ID=1 SLURMD_NODENAME=a/": "not a host name",
	} {
		_, err := sched.SlurmEvent(strings.Fields(env), "n1")
		contains(t, err, want)
	}
}

func TestPBSHookEvent(t *testing.T) {
	e, err := sched.PBSEvent([]string{
		"begin", "id=123[7].head.site@other", "node=c.site", "leader=0", "euser=ann", "Job_Name=a=b", "run_count=3", "Exit_status=271", "ngpus=8",
		`exec_vnode=(a.site:ncpus=2:x="p+q")+(b[0]:ncpus=1+b[1]:mem=1gb+c:me`, "exec_vnode=m=1gb)+(a)+(10.0.0.4)",
	}, nil, "blade")
	must(t, err)
	same(t, "event", sched.Event{Phase: sched.Begin, Job: sched.Job{
		Scheduler: sched.PBS, Cluster: "head", ID: "123[7].head.site@other", Restart: new(2), Name: "a=b", User: "ann",
		ArrayID: "123[].head.site@other", ArrayTask: new(7), Nodes: []string{"a", "b", "c", "10.0.0.4"}, GPUs: new(8),
		Node: "c",
	}}, e)
	same(t, "run", "123_7.2", e.Job.RunName())

	e, err = sched.PBSEvent([]string{"begin", "id=5", "leader=1", "exec_host=a/0-3,8+b.site:15002/1*4+a/9", "exec_vnode=(v1)"}, nil, "blade")
	must(t, err)
	same(t, "exec_host wins", "[a b] a pbs", fmt.Sprint(e.Job.Nodes, " ", e.Job.Node, " ", e.Job.Cluster))

	for node, want := range map[string]*sched.Exit{"a": {Signal: 15}, "b": nil} {
		e, err = sched.PBSEvent([]string{"abort", "id=5", "node=" + node, "exec_vnode=(a)+(b)", "Exit_status=271"}, nil, "blade")
		must(t, err)
		same(t, "the status on "+node, want, e.Job.Exit)
	}

	for _, args := range []string{"", "start", "begin", "begin id=1[].s", "begin id=1.s/../x", "begin id=1 exec_vnode=(a)+(..)", "prologue"} {
		if e, err := sched.PBSEvent(strings.Fields(args), nil, "a"); err == nil {
			t.Errorf("%q was read as %+v", args, e)
		}
	}
}

func TestShellEvents(t *testing.T) {
	home := t.TempDir()
	writeFile(t, filepath.Join(home, "aux/9.s"), "a.site\na.site\nb.site\n")
	for args, want := range map[string]string{
		"prologue 9.s ann staff":                                     "begin pbs ann/// <nil> a true [a b]",
		"epilogue 9.s ann staff -x 77 mem=1 cput=0 fast null -3":     "end pbs ann/-x/fast/ &{-3 0} a true [a b]",
		"prologue 8.s ann staff md nodes=2 fast bio /script":         "begin torque ann/md/fast/bio <nil> a true []",
		"epilogue.parallel 8.s ann staff md 0 nodes=2 cput=0 fast b": "end torque ann/md/fast/b <nil> a false []",
	} {
		e, err := sched.PBSEvent(strings.Fields(args), []string{"PBS_MOM_HOME=" + home}, "a.site")
		must(t, err)
		j := e.Job
		same(t, args, want, fmt.Sprintf("%s %s %s/%s/%s/%s %v %s %v %v", e.Phase, j.Scheduler, j.User, j.Name, j.Queue, j.Account, j.Exit, j.Node, j.Leader, j.Nodes))
	}
}

func TestCurrentAllocation(t *testing.T) {
	if _, err := sched.CurrentAllocation([]string{"SLURM_CONF=/x"}, "a"); !errors.Is(err, sched.ErrNoAllocation) {
		t.Errorf("outside a job: %v", err)
	}
	a, err := sched.CurrentAllocation(strings.Fields("SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-2] USER=ann"), "login")
	must(t, err)
	same(t, "salloc on a login node", sched.Job{
		Scheduler: sched.Slurm, Cluster: "slurm", ID: "7", Restart: new(0), User: "ann", Nodes: []string{"n1", "n2"},
	}, a.Job)
	_, err = sched.CurrentAllocation([]string{"PBS_JOBID=1.s", "PBS_NODEFILE=/nonexistent"}, "a")
	contains(t, err, "PBS_NODEFILE")
}

func TestCurrentRank(t *testing.T) {
	const step = "SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_LOCALID=0 "
	underMPI := sched.Rank{Launcher: "mpirun", Step: "2", Global: new(9), Local: new(3)}
	for env, want := range map[string]sched.Rank{
		"SLURM_PROCID=0 SLURM_LOCALID=0":                             {},
		"SLURM_STEP_ID=4294967290 SLURM_PROCID=0":                    {},
		step + "SLURM_PTY_PORT=1 SLURM_STEP_NUM_TASKS=1":             {},
		step + "PMI_RANK=1":                                          {Launcher: "srun", Step: "2", Global: new(1), Local: new(0)},
		step + "OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_LOCAL_RANK=3": underMPI,
		step + "PMI_RANK=9 MPI_LOCALRANKID=3":                        underMPI,
		"PMIX_RANK=4":                                                {Launcher: "mpirun", Global: new(4)},
		"PBS_TASKNUM=1 PBS_NODENUM=0":                                {},
		"PBS_TASKNUM=00000002 PBS_NODENUM=0":                         {Launcher: "pbsdsh"},
	} {
		got, ok := sched.CurrentRank(strings.Fields(env))
		same(t, env, want, got)
		same(t, env, want.Launcher != "", ok)
	}
}

func TestTransportVariables(t *testing.T) {
	same(t, "kept", []string{"NCCL_IB_HCA=mlx5_0", "NCCL_IB_PKEY=1", "OMPI_MCA_pml=ucx", "UCX_TLS=rc"}, sched.TransportVariables([]string{
		"UCX_TLS=rc", "HOME=/h", "NCCL_IB_PKEY=1", "NCCL_PLUGIN_TOKEN=s", "OMPI_MCA_pml=ucx", "NCCL_IB_HCA=mlx5_0",
		"OMPI_MCA_orte_precondition_transports=s", "UCX_LONG=" + strings.Repeat("x", 2000),
	}))
}

// Whatever a hook is told, the names that become paths stay inside their folder.
func FuzzEvents(f *testing.F) {
	f.Add("begin\nid=1[2].s\nnode=a\nexec_vnode=(a:ncpus=1)+(b[0]+c)")
	f.Add("epilogue\n1.s\nann\nstaff\nname\n1\nx\ny\nq\nnull\n271")
	f.Add("SLURM_SCRIPT_CONTEXT=epilog_slurmd\nSLURM_JOB_ID=1\nSLURM_CLUSTER_NAME=c\nSLURM_NODELIST=n[1-2]\nSLURMD_NODENAME=n1")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := sched.PBSEvent(strings.Split(text, "\n"), []string{"PBS_MOM_HOME=/nonexistent"}, "host")
		if err != nil {
			if e, err = sched.SlurmEvent(strings.Split(text, "\n"), "host"); err != nil {
				return
			}
		}
		for _, name := range append(e.Job.Nodes, e.Job.Cluster, e.Job.RunName(), e.Job.Node) {
			if !filepath.IsLocal(name) || name == "." || strings.ContainsAny(name, "/\x00") {
				t.Errorf("unsafe name %q", name)
			}
		}
	})
}
