//go:build lab

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/ibprof/ibprof/internal/lab"
)

// htmlBrowser is a tab of headless Chromium.
type htmlBrowser struct {
	*testing.T
	ctx context.Context
}

func htmlStart(t *testing.T) htmlBrowser {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(lab.Program(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(2 * time.Minute)}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := htmlBrowser{t, ctx}
	b.do(chromedp.Navigate("about:blank"))
	return b
}

func (b htmlBrowser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b, chromedp.Do(b.ctx, steps...))
}

// visit opens a file and uses it. It fails if the page wrote to the console, which
// is where errors and breaches of its policy go, or asked for anything but itself.
func (b htmlBrowser) visit(path string, use func()) {
	b.Helper()
	messages, requests := chromedp.Console(b.ctx), chromedp.Events(b.ctx, network.RequestWillBeSent)
	b.do(chromedp.Navigate("file://" + path))
	use()
	// A message and a request of our own show that all before them have come.
	b.text(`console.log("the end")`)
	for m, err := range messages {
		if check(b, err); m.Text == "the end" {
			break
		}
		b.Errorf("the console has %s: %s", m.Type, m.Text)
	}
	end := filepath.Join(b.TempDir(), "end.txt")
	writeFile(b, end, "the end", 0o644)
	b.do(chromedp.Navigate("file://" + end))
	for r, err := range requests {
		if check(b, err); r.Request.URL == "file://"+end {
			break
		} else if r.Request.URL != "file://"+path && !strings.HasPrefix(r.Request.URL, "data:") {
			b.Errorf("the page asked for %s", r.Request.URL)
		}
	}
}

// text is the value of an expression.
func (b htmlBrowser) text(format string, values ...any) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, values...)+")"))
	check(b, err)
	return text
}

func (b htmlBrowser) want(expression, want string) {
	b.Helper()
	if got := b.text("%s", expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// point scrolls to an element, and gives the place at shares of its width and height.
func (b htmlBrowser) point(selector string, across, down float64) (x, y float64) {
	b.Helper()
	_, err := fmt.Sscan(b.text(`(e => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect();
		return (r.left + %v * r.width) + " " + (r.top + %v * r.height) })(document.querySelector(%q))`, across, down, selector), &x, &y)
	check(b, err)
	return x, y
}

func (b htmlBrowser) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, 0.5, 0.5)))
}

// hover waits until the tip at a place has some text, and gives all of it.
func (b htmlBrowser) hover(selector string, across, down float64, part string) (tip string) {
	b.Helper()
	x, y := b.point(selector, across, down)
	lab.Eventually(b, "a tip with "+part, func() bool {
		b.do(chromedp.MouseEvent("mouseMoved", x, y))
		tip = b.text(`document.querySelector("#tip").innerText`)
		return strings.Contains(tip, part)
	})
	return tip
}
