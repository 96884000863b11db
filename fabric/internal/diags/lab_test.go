//go:build lab

package diags

import (
	"os"
	"testing"

	"github.com/ibprof/ibprof/fabric/internal/model"
	"github.com/ibprof/ibprof/internal/lab"
)

func TestLabARealSwitchHasWideErrorsAndWait(t *testing.T) {
	text, err := os.ReadFile(lab.Sample(t, "perfquery/ext-0x7cfe9003009ce5b0.out"))
	if err != nil {
		t.Fatal(err)
	}
	c := parsePerfquery(string(text))[1]
	if wait, _ := c.Get("xmit_wait"); wait != (model.Value{Raw: 22730501, Wide: true}) {
		t.Errorf("wait: %+v", wait)
	}
	if _, ok := c.Get("qp1_dropped"); ok {
		t.Error("qp1_dropped was kept against the capability mask")
	}
}
