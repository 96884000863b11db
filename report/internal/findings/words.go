package findings

import (
	"fmt"
	"strings"
	"time"

	"github.com/ibprof/ibprof/internal/units"
)

func countOf(key, label string, n float64) Figure { return Figure{key, label, units.Count(n), n} }

func shareOf(key, label string, share float64) Figure {
	return Figure{key + "_share", label, units.Percent(share), share}
}

func bytesOf(key, label string, n float64) Figure {
	return Figure{key + "_bytes", label, units.Bytes(n), n}
}

func byteRateOf(key, label string, rate float64) Figure {
	return Figure{key + "_bytes_per_second", label, units.ByteRate(rate), rate}
}

func rateOf(key, label string, rate float64) Figure {
	return Figure{key + "_per_second", label, units.Count(rate) + "/s", rate}
}

func secondsOf(key, label string, s float64) Figure {
	return Figure{key + "_seconds", label, lasting(s), s}
}

func lasting(seconds float64) string {
	return units.Duration(time.Duration(seconds * float64(time.Second)))
}

// some names the first few of many.
func some(names []string) string {
	const few = 3
	switch n := len(names); {
	case n > few:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), n-few)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

func times(n float64) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return units.Count(n) + " times"
}

func portNames(ports []*port) []string {
	names := make([]string, len(ports))
	for i, p := range ports {
		names[i] = p.name
	}
	return names
}

func hostNames(hosts []*host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}

// hostsOf lists the ports' hosts, each once.
func hostsOf(ports []*port) []*host {
	var hosts []*host
	listed := map[*host]bool{}
	for _, p := range ports {
		if !listed[p.host] {
			hosts, listed[p.host] = append(hosts, p.host), true
		}
	}
	return hosts
}
