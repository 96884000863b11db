package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"

	"github.com/ibprof/ibprof/internal/plaintext"
)

// maxSecret is several times a system's whole bundle of certificates.
const maxSecret = 4 << 20

// authorize adds the password to a request, and returns the client to send it with.
func (o Options) authorize(request *http.Request) (*http.Client, error) {
	if o.PasswordFile != "" {
		text, err := plaintext.ReadFile(o.PasswordFile, maxSecret)
		if err != nil {
			return nil, fmt.Errorf("read the password: %w", err)
		}
		password := strings.TrimSpace(string(text))
		if password == "" || strings.Contains(password, "\n") {
			return nil, fmt.Errorf("%s must hold the password alone, on one line", o.PasswordFile)
		}
		request.SetBasicAuth(o.User, password)
	}
	config, err := o.tls()
	if err != nil {
		return nil, err
	}
	return &http.Client{
		// No proxy: a job's environment must not choose where the password goes.
		Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ExpectContinueTimeout: o.Timeout / 4},
		// A redirect would turn a push into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

func (o Options) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		text, err := plaintext.ReadFile(o.CAFile, maxSecret)
		if err != nil {
			return nil, fmt.Errorf("read the certificates to trust: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", o.CAFile)
		}
	}
	if o.CertFile == "" {
		return config, nil
	}
	cert, err := plaintext.ReadFile(o.CertFile, maxSecret)
	if err != nil {
		return nil, fmt.Errorf("read the client certificate: %w", err)
	}
	key, err := plaintext.ReadFile(o.KeyFile, maxSecret)
	if err != nil {
		return nil, fmt.Errorf("read the client key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("the client certificate in %s and %s: %w", o.CertFile, o.KeyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
