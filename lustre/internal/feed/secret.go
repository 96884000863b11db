package feed

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ibprof/ibprof/internal/plaintext"
)

// secret is a password behind a pointer, so that no formatting verb, logger or
// encoder shows it as part of a struct.
type secret struct{ text *string }

// reveal returns the password in the file if one is named, or else the secret.
func (s secret) reveal(file string) (string, error) {
	if file == "" {
		if s.text == nil {
			return "", nil
		}
		return *s.text, nil
	}
	text, err := plaintext.ReadFile(file, 4096)
	if err != nil {
		return "", fmt.Errorf("read the password file: %w", err)
	}
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(line), nil
}

// parseURL refuses a password, which would show in command lines and logs. Its errors never repeat the URL.
func parseURL(raw, of string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(raw)
	// A password with a slash or hash in it moves the "@" out of the authority.
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) ||
		strings.Contains(u.EscapedPath(), "@") || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("the URL of %s must read SCHEME://[USER@]HOST[:PORT][/PATH], with the scheme %s", of, strings.Join(schemes, " or "))
	}
	if _, has := u.User.Password(); has {
		return nil, fmt.Errorf("the URL of %s holds a password; put it in a password file", of)
	}
	return u, nil
}

// tlsConfig trusts the certificates in caFile, or the system's if there is none.
func tlsConfig(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := plaintext.ReadFile(caFile, 4<<20)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", caFile)
	}
	return config, nil
}
