//go:build unix

package main

import (
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func tlsServer(t *testing.T) (srv *redistest.Server, flags []string) {
	t.Helper()
	srv = redistest.Start(t, redistest.Options{TLS: true})
	ca, cert, key := srv.TLSFiles()
	return srv, []string{"--cacert", ca, "--cert", cert, "--key", key}
}

func TestEveryVerbTakesTheTLSFlags(t *testing.T) {
	t.Parallel()
	srv, flags := tlsServer(t)
	secure := func(verb string, args ...string) outcome {
		return cli(t, "redis://"+srv.TLSAddr, slices.Concat([]string{verb}, flags, args)...)
	}
	srv.Do("SET", "lock:1", longAgo)
	file := newBackup(t)
	repeated := strings.Join(flags, " ")

	secure("run", "job", "--", "echo", "ran").expect(t, 0, "ran")
	secure("status", "lock:1").expect(t, 0, "held")
	secure("list", "lock:*").expect(t, 0, "lock:1")
	secure("audit", "lock:*").expect(t, 1, "lualock reap "+repeated)
	secure("reap", "lock:*").expect(t, 0, "lualock reap "+repeated)
	secure("reap", "--apply", "--backup", file, "lock:*").expect(t, 0, "lualock restore "+repeated)
	secure("restore", file).expect(t, 0, "Restored: 1")
	secure("revoke", "--token", string(hold(t, srv.URL(), "job").Token()), "job").expect(t, 0)
	wantSame(t, "keys", srv.Keys(), []string{"lock:1"})
}

func TestTheTLSFlagsServeAQuorum(t *testing.T) {
	t.Parallel()
	quorum := redistest.StartIndependent(t, redistest.TopologyOptions{TLS: true})
	ca, cert, key := quorum.Servers[0].TLSFiles()
	args := []string{"run", "--cacert", ca, "--cert", cert, "--key", key}
	for _, url := range quorum.URLs() {
		args = append(args, "--url", url)
	}
	cli(t, "", append(args, "job", "--", "echo", "ran")...).expect(t, 0, "ran")
}

func TestOnlyTheGivenAuthorityIsTrusted(t *testing.T) {
	t.Parallel()
	srv, flags := tlsServer(t)
	_, strangers := tlsServer(t)
	for _, verb := range []string{"status", "audit"} {
		cmd := command(t, "rediss://"+srv.TLSAddr+"?ssl_cert_reqs=none", slices.Concat([]string{verb, "job"}, strangers[:2], flags[2:])...)
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+flags[1])
		finish(t, cmd).expect(t, exitUnavailable, "failed to verify certificate")
	}
}

func TestTheURLsAuthoritiesAddToTheSystems(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS does not take its authorities from SSL_CERT_FILE")
	}
	t.Parallel()
	srv, flags := tlsServer(t)
	_, strangers := tlsServer(t)
	query := url.Values{"ssl_ca_certs": {strangers[1]}, "ssl_certfile": {flags[3]}, "ssl_keyfile": {flags[5]}}
	cmd := command(t, "rediss://"+srv.TLSAddr+"?"+query.Encode(), "audit", "lock:*")
	cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+flags[1])
	finish(t, cmd).expect(t, 0)
}

func TestAKeyMayComeFromAPipe(t *testing.T) {
	t.Parallel()
	srv, flags := tlsServer(t)
	key, err := os.ReadFile(flags[5])
	ok(t, err)
	cmd := command(t, "rediss://"+srv.TLSAddr, slices.Concat([]string{"list", "lock:*"}, flags[:5], []string{"/dev/stdin"})...)
	cmd.Stdin = strings.NewReader(string(key))
	finish(t, cmd).expect(t, 0)
}

func TestABadTLSFileIsBadUsage(t *testing.T) {
	t.Parallel()
	srv, flags := tlsServer(t)
	_, strangers := tlsServer(t)
	cert, key := flags[3], flags[5]
	encrypted := filepath.Join(t.TempDir(), "encrypted.pem")
	ok(t, os.WriteFile(encrypted, []byte("-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n"), 0o600))
	for want, bad := range map[string][]string{
		"--cacert: open missing.pem":            {"--cacert", "missing.pem"},
		"--cacert: " + key + " has no certific": {"--cacert", key},
		"name is empty":                         {"--cacert", ""},
		"--key needs --cert":                    {"--key", key},
		cert + " has no private key":            {"--cert", cert},
		key + " has no certificate":             {"--cert", key, "--key", cert},
		"does not match":                        {"--cert", cert, "--key", strangers[5]},
		"is encrypted":                          {"--cert", cert, "--key", encrypted},
		"ssl_ca_certs: open missing.pem":        {"--url", "rediss://" + srv.TLSAddr + "?ssl_ca_certs=missing.pem"},
	} {
		for _, verb := range []string{"status", "audit"} {
			cli(t, "rediss://"+srv.TLSAddr, append([]string{verb, "job"}, bad...)...).expect(t, exitUsage, want)
		}
	}
}

func TestAPasswordParameterIsNeverShown(t *testing.T) {
	srv := server(t)
	const password = "hunter2@a&b"
	srv.Do("ACL", "SETUSER", "ops", "on", ">"+password, "~*", "+@all")
	srv.Do("SET", "lock:1", longAgo)
	login := srv.URL() + "?username=ops&password="
	file := newBackup(t)
	shown := []outcome{
		cli(t, "", "audit", "--url", login+url.QueryEscape(password), "lock:*").expect(t, 1, "password=PASSWORD"),
		cli(t, "", "reap", "--url", login+url.QueryEscape(password), "--apply", "--backup", file, "lock:*").expect(t, 0, "password=PASSWORD"),
		cli(t, login+"a&hunter2", "status", "job").expect(t, exitUsage, "%26"),
		cli(t, login+"hunter2", "status", "job").expect(t, exitUnavailable, "WRONGPASS"),
	}
	backup, err := os.ReadFile(file)
	ok(t, err)
	for _, out := range append(shown, outcome{stdout: string(backup)}) {
		if strings.Contains(out.stdout+out.stderr, "hunter2") {
			t.Errorf("the password is in:\n%s%s", out.stdout, out.stderr)
		}
	}
}
