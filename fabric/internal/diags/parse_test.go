package diags

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ibprof/ibprof/fabric/internal/model"
)

const portsOnly = `CA     4  1 0x0000000000000011 4x EDR - SW    17 10 0x00000000000000a0 ( 'n1 HCA-1' - ' leaf # 1 ' )
SW    17 11 0x00000000000000a0 4x QDR                                    ' leaf # 1 '
SW    17 12 0x00000000000000a0 4x ???                                    ' leaf # 1 '
SW    17 13 0x00000000000000a0 4x QDR                                    no quotes
`

func TestUnconnectedPortsAreNoCablesWhateverTheirSpeed(t *testing.T) {
	o, err := Parse(strings.NewReader(portsOnly), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	leaf := Topology(o).Nodes[1]
	if len(leaf.Ports) != 1 || leaf.Ports[0].Rate.String() != "4xEDR" || leaf.Description != " leaf # 1 " || o.Skipped != 1 || o.FirstSkipped != 4 {
		t.Errorf("%+v, after skipping %d lines", leaf, o.Skipped)
	}
}

func TestLinkLines(t *testing.T) {
	for line, want := range map[string]string{
		`Link info:    122   1[  ] ==( 4X  10.0 Gbps (FDR10) Active/  LinkUp)==>  0x2  2   34[  ] "a (b)" ( Could be 14.0625 Gbps)`: "active 4xFDR10 4xFDR",
		`Link info:      5   1[ 3] ==( 4X       2.5 Gbps Initialize/  LinkUp)==>  0x2  2   34[12] "" (Could be 12X )`:               "init 4xSDR 4xSDR",
		`Link info:      5   1[  ] ==(                Down/ Polling)==>             [  ] "" ( )`:                                    "down  ",
	} {
		o, err := Parse(strings.NewReader("Errors for \"n\"\nGUID 0x1 port 1: [PortXmitWait == 1]\n"+line), time.Time{})
		if err != nil || o.Skipped > 0 {
			t.Fatalf("%s: %v", line, err)
		}
		if l := o.reports[0].rows[0].link; string(l.state)+" "+l.rate.String()+" "+l.best.String() != want {
			t.Errorf("%s: %+v", line, l)
		}
	}
}

const oldPerfquery = `# Port counters: Lid 7 port 2 (CapMask: 0x5A00)
SymbolErrorCounter:..............3
PortXmitData:....................4294967295
# Port extended counters: Lid 7 port 2 (CapMask: 0x5A00 CapMask2: 0x0000000)
PortXmitData:....................9000000000
SymbolErrorCounter:..............0
`

func TestPerfqueryFieldsCountOnlyUnderTheirMask(t *testing.T) {
	c := parsePerfquery(oldPerfquery)[2]
	symbol, _ := c.Get("symbol_error")
	if data, _ := c.Get("xmit_words"); symbol != (model.Value{Raw: 3}) || data != (model.Value{Raw: 9e9, Wide: true}) {
		t.Errorf("symbol errors %+v, data %+v", symbol, data)
	}
}

// Whatever the text, the topology holds together and every port is accounted for.
func FuzzParse(f *testing.F) {
	var all string
	for _, name := range []string{"ibnetdiscover", "errors", "ibroute"} {
		text, err := os.ReadFile("../../testdata/" + name + ".txt")
		if err != nil {
			f.Fatal(err)
		}
		all += string(text)
		f.Add(string(text))
	}
	f.Add(all)
	f.Add(portsOnly + oldPerfquery)
	f.Fuzz(func(t *testing.T, text string) {
		parsePerfquery(text)
		o, err := Parse(strings.NewReader(text), time.Unix(1, 0))
		if err != nil {
			return
		}
		x := model.NewIndex(Topology(o))
		if err := x.Validate(); err != nil {
			t.Fatal(err)
		}
		var ports []model.PortID
		for id := range x.Ports() {
			ports = append(ports, id)
		}
		if r := readings(x, ports, o); len(r.Readings)+len(r.Missing) != len(ports) {
			t.Fatalf("%d ports gave %d readings and %d missing", len(ports), len(r.Readings), len(r.Missing))
		}
	})
}
