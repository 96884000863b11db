package promlab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// Login is a certificate for 127.0.0.1 and a password, made for one test.
type Login struct {
	User, Password, PasswordFile string
	// CertFile is its own authority, and serves clients too.
	CertFile, KeyFile string
	// WebConfig is exporter-toolkit's file that demands TLS and the password.
	WebConfig string
	// Client trusts the certificate, and sends no password by itself.
	Client *http.Client
}

// NewLogin writes a login's files.
func NewLogin(t testing.TB) *Login {
	t.Helper()
	dir := t.TempDir()
	l := &Login{User: "pusher", Password: rand.Text(), PasswordFile: dir + "/password", CertFile: dir + "/cert.pem", KeyFile: dir + "/key.pem", WebConfig: dir + "/web.yml"}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	hash, hashErr := bcrypt.GenerateFromPassword([]byte(l.Password), bcrypt.MinCost)
	if err := errors.Join(certErr, keyErr, hashErr); err != nil {
		t.Fatal(err)
	}
	certText := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	write(t, l.CertFile, string(certText))
	write(t, l.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	write(t, l.PasswordFile, l.Password+"\n")
	write(t, l.WebConfig, fmt.Sprintf("tls_server_config: {cert_file: cert.pem, key_file: key.pem}\nbasic_auth_users: {%s: %q}\n", l.User, hash))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certText)
	l.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	return l
}
