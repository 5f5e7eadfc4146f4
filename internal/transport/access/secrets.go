package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"logitgate/internal/spec/textfile"
)

// maxSecretBytes is several times a bundle of every public authority.
const maxSecretBytes = 4 << 20

func readSecret(flag, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(content) > maxSecretBytes {
		return nil, fmt.Errorf("%s: %s has more than %d bytes", flag, path, maxSecretBytes)
	}
	return textfile.Decode(content), nil
}

// readTokens returns the tokens of a file, which has one on each line. No error quotes one.
func readTokens(path string) ([]string, error) {
	content, err := readSecret("--token-file", path)
	if err != nil {
		return nil, err
	}
	var tokens []string
	for i, line := range strings.Split(string(content), "\n") {
		token := strings.Trim(line, " \t\r")
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("--token-file: line %d of %s is not a token, which is ASCII without blanks", i+1, path)
		}
		if token != "" {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("--token-file: %s holds no token", path)
	}
	return tokens, nil
}

func readKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := readSecret("--tls-cert", certPath)
	key, keyErr := readSecret("--tls-key", keyPath)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", certPath, keyPath, err)
	}
	return pair, nil
}

func readAuthorities(flag, path string) (*x509.CertPool, error) {
	content, err := readSecret(flag, path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, path)
	}
	return pool, nil
}

// rereading returns a function that reads a secret anew at each use, since Secrets change under a running pod.
// Files caught half written must not lock everyone out, so after the first read a failure keeps the last good value.
func rereading[T any](read func() (T, error)) (func() T, error) {
	first, err := read()
	if err != nil {
		return nil, err
	}
	var good atomic.Pointer[T]
	var warned atomic.Bool
	good.Store(&first)
	return func() T {
		value, err := read()
		if err != nil {
			if !warned.Swap(true) {
				slog.Warn("a secret cannot be read, so its last good value stays in use", "error", err)
			}
			return *good.Load()
		}
		warned.Store(false)
		good.Store(&value)
		return value
	}, nil
}
