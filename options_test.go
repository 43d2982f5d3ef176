package lualock_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

// offline returns a client that fails the test if it dials.
func offline(t *testing.T) *lualock.Client {
	c, err := lualock.New(&redis.Pool{Dial: func() (redis.Conn, error) {
		t.Error("the client dialled")
		return nil, errors.New("offline")
	}}, Quiet)
	OK(t, err)
	t.Cleanup(func() { OK(t, c.Close()) })
	return c
}

func TestBadArgumentsAreRefusedBeforeAnyIO(t *testing.T) {
	c := offline(t)
	for want, opts := range map[string][]lualock.Option{
		"not 9ms":               {lualock.WithTTL(9 * time.Millisecond)},
		"not 30ns":              {lualock.WithTTL(30)},
		"30 days, not 721h":     {lualock.WithTTL(721 * time.Hour)},
		"less than half":        {lualock.WithSafetyMargin(time.Second), lualock.WithTTL(2 * time.Second)},
		"margin must not be":    {lualock.WithSafetyMargin(-1)},
		"wait must not be":      {lualock.WithMaxWait(-1)},
		`not "a\nb"`:            {lualock.WithLabel("a\nb")},
		`not "\xff"`:            {lualock.WithLabel("\xff")},
		`not "xxxx`:             {lualock.WithLabel(strings.Repeat("x", 257))},
		"above the maximum":     {lualock.WithMinHold(time.Hour), lualock.WithMaxHold(time.Minute)},
		"half the lease, 1s":    {lualock.WithSafetyMargin(time.Second), lualock.WithMaxHold(time.Second)},
		"at least 10ms":         {lualock.WithMaxHold(0)},
		"from 0 to 30 days":     {lualock.WithMinHold(-1)},
		"cannot have a fence":   {lualock.WithShared(), lualock.WithFence()},
		"cannot have a minimum": {lualock.WithSemaphore(2), lualock.WithMinHold(time.Second)},
		"semaphore's limit":     {lualock.WithSemaphore(0)},
		"cannot take over":      {lualock.WithShared(), lualock.WithLegacyTakeover()},
		"With functions":        {{}},
	} {
		_, err := c.TryAcquire(ctx, "job", opts...)
		Is(t, err, lualock.ErrInvalid)
		Mentions(t, err, want)
	}
	for _, name := range []string{"", strings.Repeat("n", 4097)} {
		_, err := c.Acquire(ctx, name)
		Is(t, err, lualock.ErrInvalid)
		_, err = c.Inspect(ctx, name)
		Is(t, err, lualock.ErrInvalid)
		Is(t, c.Revoke(ctx, name, "token"), lualock.ErrInvalid)
	}
	Is(t, c.Revoke(ctx, "job", ""), lualock.ErrInvalid)
	_, err := c.Resume(ctx, "job", "token", lualock.WithLegacyTakeover())
	Is(t, err, lualock.ErrInvalid)
	for _, names := range [][]string{nil, {"a", ""}, Numbered("job", 1001)} {
		_, err = c.AcquireAll(ctx, names)
		Is(t, err, lualock.ErrInvalid)
	}
}

func TestConstructorsRefuseWhatTheyWouldIgnore(t *testing.T) {
	for _, opt := range []lualock.ClientOption{
		{}, lualock.WithDefaults(lualock.WithoutRenewal()), lualock.WithDefaults(lualock.WithTTL(0)),
		lualock.WithCommandTimeout(0), lualock.WithLogger(nil), lualock.WithObserver(nil), lualock.WithCredentials(nil),
	} {
		_, err := lualock.Open("redis://localhost", opt)
		Is(t, err, lualock.ErrInvalid)
	}
	_, err := lualock.Open("redis://localhost?key_prefix=app")
	Is(t, err, lualock.ErrInvalid)

	pool := &redis.Pool{Dial: func() (redis.Conn, error) { return nil, errors.New("offline") }}
	credentials := func(context.Context) (string, string, error) { return "", "", nil }
	for _, opt := range []lualock.ClientOption{lualock.WithDialOptions(redis.DialDatabase(1)), lualock.WithCredentials(credentials)} {
		_, err = lualock.New(pool, opt)
		Is(t, err, lualock.ErrInvalid)
	}
	for _, pool := range []*redis.Pool{nil, {}} {
		_, err = lualock.New(pool)
		Is(t, err, lualock.ErrInvalid)
	}
}
