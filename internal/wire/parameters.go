package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// ignoredParameters tune the other clients that share a URL with us. None of them
// selects a server, a key or TLS. docs/connecting.md has the same list.
var ignoredParameters = strings.Fields(
	// go-redis
	`client_name conn_max_idle_time conn_max_lifetime conn_max_lifetime_jitter conn_max_lifetime_reap_interval
	context_timeout_enabled dial_timeout dialer_retries dialer_retry_timeout failing_timeout_seconds idle_timeout
	max_active_conns max_concurrent_dials max_conn_age max_idle_conns max_redirects max_retries max_retry_backoff
	min_idle_conns min_retry_backoff pipeline_min_idle_conns pipeline_pool_size pipeline_read_buffer_size
	pipeline_write_buffer_size pool_fifo pool_size pool_timeout protocol read_buffer_size read_timeout
	write_buffer_size write_timeout ` +
		// redis-py
		`cluster_error_retry_attempts decode_responses health_check_interval max_connections retry_on_error
		retry_on_timeout socket_connect_timeout socket_keepalive socket_keepalive_options socket_read_size
		socket_timeout timeout ` +
		// ioredis
		`autoResendUnfulfilledCommands autoResubscribe blockingTimeout blockingTimeoutGrace commandTimeout
		connectTimeout disconnectTimeout enableOfflineQueue enableReadyCheck family keepAlive lazyConnect
		maintRelaxedCommandTimeout maintRelaxedSocketTimeout maxLoadingRetryTime maxRetriesPerRequest noDelay
		sentinelCommandTimeout sentinelMaxConnections socketTimeout`)

var (
	serverParameters   = []string{"username", "password", "db", "cluster"}
	sentinelParameters = []string{"sentinel_username", "sentinel_password"}
	tlsParameters      = []string{"ssl_cert_reqs", "ssl_check_hostname", "skip_verify", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
)

// parameters is a URL's query. As in the other clients, a parameter with an empty
// value counts as absent. No error quotes a value, since it could be a password.
type parameters struct {
	values url.Values
	err    error // the first fault that a method has met
}

// readParameters reads the query. The login and the database may stand there or
// earlier in the URL, so it takes those parts too.
func (e *Endpoint) readParameters(rawQuery string, userinfo *url.Userinfo, pathDB string) error {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return errMalformed
	}
	if err := e.checkNames(rawQuery); err != nil {
		return err
	}
	p := &parameters{values: values}
	e.Login, e.DB, e.TLSParameters = p.login(userinfo), p.database(pathDB), p.tls()
	e.SentinelLogin = Login{p.text("sentinel_username"), p.text("sentinel_password")}
	isCluster, given := p.boolean("cluster")
	switch {
	case !given:
	case isCluster:
		p.failf(`the URL's parameter "cluster" can only be false: without it, a Cluster is recognised by itself`)
	case e.Service != "":
		p.failf(`the URL's parameter "cluster" does not go with Sentinels`)
	case len(e.Addrs) > 1:
		p.failf(`the URL's parameter "cluster" says that there is one endpoint, but the URL has several hosts`)
	default:
		e.OneEndpoint = true
	}
	return p.err
}

// checkNames refuses the first parameter that we do not know.
func (e *Endpoint) checkNames(rawQuery string) error {
	known := slices.Concat(serverParameters, tlsParameters, ignoredParameters)
	if e.Service != "" {
		known = append(known, sentinelParameters...)
	}
	pairs := strings.Split(rawQuery, "&")
	afterPassword := false
	for i, pair := range pairs {
		rawName, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(rawName) // the whole query has been parsed already
		switch {
		case pair == "" || slices.Contains(known, name):
			afterPassword = afterPassword || strings.HasSuffix(name, "password")
		case afterPassword, strings.Contains(strings.Join(pairs[i:], "&"), "@"):
			// A stray & in a password parameter, or a stray ? in a password before
			// the @, makes the rest of that password look like a parameter.
			return fmt.Errorf("the URL has an unknown parameter in position %d, whose name could be part of a password%s", i+1, escapeHint)
		default:
			return fmt.Errorf("the URL has the unknown parameter %q", name)
		}
	}
	return nil
}

func (p *parameters) login(userinfo *url.Userinfo) Login {
	user := userinfo.Username()
	password, hasColon := userinfo.Password()
	if !hasColon && p.text("password") == "" {
		// With no colon, as in redis://secret@host, redis-cli takes the word for the password, and so do we. The
		// other clients take it for the user. We follow them only if a parameter gives the password.
		user, password = "", user
	}
	return Login{p.text("username", user), p.text("password", password)}
}

func (p *parameters) database(inPath string) int {
	db, _ := setting(p, "db", func(text string) (int, error) {
		db, err := strconv.Atoi(text)
		if err != nil || db < 0 {
			return 0, errDatabase
		}
		return db, nil
	}, inPath)
	return db
}

func (p *parameters) tls() TLSParameters {
	t := TLSParameters{CAFile: p.text("ssl_ca_certs"), CertFile: p.text("ssl_certfile"), KeyFile: p.text("ssl_keyfile")}
	for _, name := range tlsParameters {
		if slices.ContainsFunc(p.values[name], func(value string) bool { return value != "" }) {
			t.Given = append(t.Given, name)
		}
	}
	skips, hasSkip := p.boolean("skip_verify")
	checksName, hasCheckName := p.boolean("ssl_check_hostname")
	requires, hasRequires := setting(p, "ssl_cert_reqs", requiresCertificate)
	t.AnyCertificate = skips || hasRequires && !requires
	t.AnyName = hasCheckName && !checksName

	const contradiction = "the URL's parameters %q and %q contradict each other"
	switch {
	case hasSkip && hasRequires && skips == requires:
		p.failf(contradiction, "skip_verify", "ssl_cert_reqs")
	case hasSkip && hasCheckName && skips == checksName:
		p.failf(contradiction, "skip_verify", "ssl_check_hostname")
	case t.AnyCertificate && checksName:
		p.failf(contradiction, "ssl_cert_reqs", "ssl_check_hostname")
	case t.KeyFile != "" && t.CertFile == "":
		p.failf(`the URL's parameter "ssl_keyfile" needs "ssl_certfile"`)
	}
	return t
}

// requiresCertificate reads ssl_cert_reqs, also as Python's constants spell it.
// A server always shows a certificate, so Python checks an optional one too.
func requiresCertificate(text string) (bool, error) {
	switch strings.TrimPrefix(strings.ToLower(text), "cert_") {
	case "required", "optional":
		return true, nil
	case "none":
		return false, nil
	default:
		return false, errors.New(`the URL's parameter "ssl_cert_reqs" must be required, optional or none`)
	}
}

func (p *parameters) text(name string, elsewhere ...string) string {
	value, _ := setting(p, name, func(text string) (string, error) { return text, nil }, elsewhere...)
	return value
}

func (p *parameters) boolean(name string) (value, given bool) {
	return setting(p, name, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "t", "yes", "y", "on", "1":
			return true, nil
		case "false", "f", "no", "n", "off", "0":
			return false, nil
		default:
			return false, fmt.Errorf("the URL's parameter %q must be true or false", name)
		}
	})
}

// setting returns the value of a parameter, wherever and however often the URL gives it. Two different values are
// an error, because the other clients disagree on which of them wins.
func setting[T comparable](p *parameters, name string, parse func(string) (T, error), elsewhere ...string) (value T, given bool) {
	for _, text := range slices.Concat(elsewhere, p.values[name]) {
		if text == "" {
			continue
		}
		next, err := parse(text)
		if err != nil {
			p.failf("%w", err)
		} else if given && next != value {
			p.failf("the URL gives two different values for %q", name)
		}
		value, given = next, true
	}
	return value, given
}

func (p *parameters) failf(format string, args ...any) {
	p.err = cmp.Or(p.err, fmt.Errorf(format, args...))
}
