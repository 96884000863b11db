// Package html is the report as one page that opens offline.
//
// Everything is drawn here, as SVG and small images; the page's script only adds
// hover values, zoom and sorting. The content security policy admits that one
// script and one style sheet, so no element may have a style attribute.
package html

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/ibprof/ibprof/internal/plaintext"
	"github.com/ibprof/ibprof/report/internal/findings"
	"github.com/ibprof/ibprof/report/internal/merge"
)

//go:embed assets
var assets embed.FS

// Write writes the page. The same result gives the same bytes.
func Write(w io.Writer, r *merge.Result, d findings.Diagnosis, c *Charts) error {
	if c == nil {
		c = &Charts{}
	}
	return render(w, "report", newBuilder(r, d, c).report())
}

var templates = sync.OnceValues(func() (*template.Template, error) {
	style, styleErr := joined("assets/*.css")
	script, scriptErr := joined("assets/*.js")
	if err := errors.Join(styleErr, scriptErr); err != nil {
		return nil, err
	}
	script = "\"use strict\";\n" + script
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", hash(style), hash(script))
	return template.New("").Funcs(template.FuncMap{
		"policy":  func() string { return policy },
		"style":   func() template.CSS { return template.CSS(style) },
		"script":  func() template.JS { return template.JS(script) },
		"text":    plaintext.Terminal,
		"name":    name,
		"percent": func(share float64) string { return fmt.Sprintf("%.2f%%", 100*min(max(share, 0), 1)) },
		"picture": picture,
	}).ParseFS(assets, "assets/*.html")
})

func joined(pattern string) (string, error) {
	names, err := fs.Glob(assets, pattern)
	var all strings.Builder
	for _, file := range names {
		content, readErr := assets.ReadFile(file)
		all.Write(content)
		err = errors.Join(err, readErr)
	}
	// A browser hashes the text after it has made the line ends alike.
	return strings.ReplaceAll(all.String(), "\r\n", "\n"), err
}

func hash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func render[T any](w io.Writer, page string, view T) error {
	t, err := templates()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := t.ExecuteTemplate(out, page, view); err != nil {
		return fmt.Errorf("write the HTML page: %w", err)
	}
	return out.Flush()
}
