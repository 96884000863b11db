package summary

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ibprof/ibprof/capture/session"
	"github.com/ibprof/ibprof/report/internal/findings"
	"github.com/ibprof/ibprof/report/internal/merge"
)

func TestSiteRecordersFolderIsNotJudged(t *testing.T) {
	var r merge.Result
	r.Manifest.Run = session.SiteRun
	text := fmt.Sprint(Page(&r, findings.Diagnosis{}))
	if !strings.Contains(text, "site recorder") || !strings.Contains(text, "--with") || strings.Contains(text, "Verdict") || strings.Contains(text, "0 hosts") {
		t.Errorf("got %s", text)
	}
}
