// Package grafana holds the dashboards, and tests them.
package grafana

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

type dashboard struct {
	UID        string
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Annotations struct{ List []struct{ Expr string } }
	Panels      []struct {
		Title   string
		GridPos struct{ X, Y, W, H int }
		Targets []struct{ Expr string }
	}
}

func dashboards(t *testing.T) map[string]dashboard {
	paths, _ := filepath.Glob("*.json")
	if len(paths) == 0 {
		t.Fatal("no dashboards")
	}
	all := map[string]dashboard{}
	for _, path := range paths {
		var d dashboard
		text, _ := os.ReadFile(path)
		if err := json.Unmarshal(text, &d); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		all[path] = d
	}
	return all
}

// queries lists the expressions of panels, marks and variables, as Grafana sends
// them with "All" selected. An unknown variable fails the test.
func (d dashboard) queries(t *testing.T) (all []string) {
	values := map[string]string{"__rate_interval": "1m", "__interval": "1m", "__range": "1h", "__range_s": "3600"}
	labelValues := regexp.MustCompile(`^label_values\((.*), *(\w+)\)$`)
	for _, v := range d.Templating.List {
		if values[v.Name] = ".*"; v.Type == "query" {
			all = append(all, labelValues.ReplaceAllString(v.Query, `label_replace($1, "found", "yes", "$2", ".+") unless on (found) vector(1)`))
		}
	}
	for _, mark := range d.Annotations.List {
		all = append(all, mark.Expr)
	}
	for _, p := range d.Panels {
		for _, target := range p.Targets {
			all = append(all, target.Expr)
		}
	}
	variable := regexp.MustCompile(`\$\{?([a-z_]+)\}?`)
	for i, query := range all {
		all[i] = variable.ReplaceAllStringFunc(query, func(use string) string {
			value, known := values[variable.FindStringSubmatch(use)[1]]
			if !known {
				t.Errorf("%s has no variable %s", d.UID, use)
			}
			return value
		})
	}
	return all
}

func TestDashboardsAreWellFormed(t *testing.T) {
	uids := map[string]bool{"": true}
	for path, d := range dashboards(t) {
		if uids[d.UID] || len(d.queries(t)) == 0 {
			t.Errorf("%s needs a uid of its own and a query", path)
		}
		uids[d.UID] = true
		for i, p := range d.Panels {
			for _, q := range d.Panels[:i] {
				if a, b := p.GridPos, q.GridPos; a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H {
					t.Errorf("%s: %q overlaps %q", path, p.Title, q.Title)
				}
			}
		}
	}
}
