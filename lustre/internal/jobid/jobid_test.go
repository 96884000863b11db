package jobid

import "testing"

func TestMatch(t *testing.T) {
	const pbs = "1234567.pbs-server-01.cluster.example.org"
	for _, c := range []struct {
		job, format, id string
		want            Verdict
	}{
		{"4711", "", "4711", Yes},
		{"4711", "", "4711:1000:n01", Yes},
		{"4711", "", "4711:", Yes},
		{"4711", "", "4711.server", Yes},
		{"4711", "", "47110", No},
		{"4711", "", "471", No},
		{"4711", "", "dd.4711", No},
		{"4711", "", ":4711:n01", No},
		{"4711", "", "4711_2", No},
		{"4711", "", "", No},
		{"", "", "", No},
		{"4711", "%j_%H", "4711_n01", Yes},
		{"4711", "%j?%H:%u", "4711:0", Yes},
		{"4711", "%u:%j:%H", "1000:4711:n01", Yes},
		{"4711", "%u:%j:%H", "4711:99:n01", No},
		{"4711", "%3e.%j", "a_o.4711", Yes},
		{"4711", "%e.%j", "a.out.4711", Yes},
		{"4711", "%e.%u.%j", "a.out.4711.99", No},
		{"4711", "%e:%j", "a_program_with_a_very_long_n:47", Doubtful},
		{"4711", "%e:%j", "a_program_with_a_very_long:4711", Doubtful},
		{pbs, "", pbs[:31], Yes},
		{pbs, "", "1234567", Yes},
		{pbs, "", "1234567.other", No},
		{"3[1].server", "", "3[1].server", Yes},
		{"3[1].server", "", "3[11].server", No},
	} {
		m, err := New(c.job, c.format)
		if err != nil {
			t.Fatal(err)
		}
		if got := m.Match(c.id); got != c.want {
			t.Errorf("job %q, format %q, id %q: got %d, want %d", c.job, c.format, c.id, got, c.want)
		}
	}
}

func TestFormatsThatNameNoJob(t *testing.T) {
	for _, format := range []string{"%e.%u", "%j%u", "%", "plain"} {
		if _, err := New("1", format); err == nil {
			t.Errorf("%q is accepted", format)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("4711", "%u:%j?%H.%3e", "0:4711.dd")
	f.Fuzz(func(t *testing.T, job, format, id string) {
		if m, err := New(job, format); err == nil && m.Match(id) == Yes && id == "" {
			t.Error("an empty id matches")
		}
	})
}
