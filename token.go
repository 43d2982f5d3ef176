package lualock

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Token identifies one hold, and is the value of its key. Ours is a version 7
// UUID; with [WithLabel], the UUID, one space and the label. Another library's
// may be any bytes. A token is not a secret.
type Token string

const uuidLength = 36

func newToken(label string) (Token, error) {
	id, err := uuid.NewV7()
	if err != nil {
		return "", fmt.Errorf("make a token: %w", err)
	}
	if label == "" {
		return Token(id.String()), nil
	}
	return Token(id.String() + " " + label), nil
}

// successor returns a new token with the same time and label.
func (t Token) successor() (Token, error) {
	const timeLength = len("00000000-0000")
	next, err := newToken(t.Label())
	if err != nil {
		return "", err
	}
	return t[:timeLength] + next[timeLength:], nil
}

// parse reports false for a token that is not ours.
func (t Token) parse() (id uuid.UUID, label string, ok bool) {
	text, label, _ := strings.Cut(string(t), " ")
	id, err := uuid.Parse(text)
	if err != nil || len(text) != uuidLength || id.Version() != 7 {
		return uuid.Nil, "", false
	}
	return id, label, true
}

// Label returns what [WithLabel] set, or "" if there is none.
func (t Token) Label() string {
	_, label, _ := t.parse()
	return label
}

// Time returns when the token's acquire began, to the millisecond and on the
// clock of the host that made it. It reports false for another library's token.
func (t Token) Time() (time.Time, bool) {
	id, _, ok := t.parse()
	if !ok {
		return time.Time{}, false
	}
	return time.Unix(id.Time().UnixTime()), true
}

// shown quotes the token for a message. A value that is not one of our tokens could be anyone's data, so only its
// start is shown.
func (t Token) shown() string {
	limit := 64
	if _, _, ours := t.parse(); ours {
		limit = uuidLength + 1 + maxLabelBytes
	}
	if len(t) > limit {
		return fmt.Sprintf("%q... (cut short)", string(t[:limit]))
	}
	return fmt.Sprintf("%q", string(t))
}
