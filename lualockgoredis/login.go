package lualockgoredis

import (
	"context"

	"github.com/redis/go-redis/v9/auth"

	"github.com/lualock/lualock"
)

// login has go-redis's sources of a user and a password. The first one that is set is used.
type login struct {
	streaming      auth.StreamingCredentialsProvider
	withContext    func(context.Context) (user, password string, err error)
	withoutContext func() (user, password string)
	user, password string

	passwordMayBeEmpty bool // otherwise go-redis stays the default user if there is no password
}

func (l login) option() lualock.ClientOption {
	return lualock.WithCredentials(func(ctx context.Context) (user, password string, err error) {
		user, password, err = l.current(ctx)
		if password == "" && !l.passwordMayBeEmpty {
			user = ""
		}
		return user, password, err
	})
}

func (l login) current(ctx context.Context) (user, password string, err error) {
	switch {
	case l.streaming != nil:
		return latestOf(l.streaming)
	case l.withContext != nil:
		return l.withContext(ctx)
	case l.withoutContext != nil:
		user, password = l.withoutContext()
		return user, password, nil
	default:
		return l.user, l.password, nil
	}
}

// latestOf subscribes only long enough to get the current credentials. lualock does not log in again on an open
// connection. When the server closes a connection, lualock dials a new one and asks for the credentials again.
func latestOf(provider auth.StreamingCredentialsProvider) (user, password string, err error) {
	credentials, unsubscribe, err := provider.Subscribe(new(idleListener))
	if err != nil {
		return "", "", err
	}
	user, password = credentials.BasicAuth()
	if unsubscribe != nil {
		_ = unsubscribe() // the credentials are good even if this fails
	}
	return user, password, nil
}

// idleListener ignores updates. A provider tells listeners apart by their
// address, and values of no size may share one, so it has a field.
type idleListener struct{ _ byte }

func (*idleListener) OnNext(auth.Credentials) {}
func (*idleListener) OnError(error)           {}
