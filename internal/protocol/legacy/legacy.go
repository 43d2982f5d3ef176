// Package legacy reads what a widely copied Java lock helper leaves in Redis:
// keys with no TTL whose value is the time at which they should have expired.
package legacy

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxValueBytes is the length of the longest value that Expiry can read.
const MaxValueBytes = len(javaLong) + 8

// What ObjectOutputStream writes before a String's two-byte length, a Long's eight bytes and an Integer's four.
const (
	JavaString  = "\xac\xed\x00\x05t"
	javaLong    = "\xac\xed\x00\x05sr\x00\x0ejava.lang.Long;\x8b\xe4\x90\xcc\x8f#\xdf\x02\x00\x01J\x00\x05value" + javaNumber
	javaInteger = "\xac\xed\x00\x05sr\x00\x11java.lang.Integer\x12\xe2\xa0\xa4\xf7\x81\x878\x02\x00\x01I\x00\x05value" + javaNumber
	javaNumber  = "xr\x00\x10java.lang.Number\x86\xac\x95\x1d\x0b\x94\xe0\x8b\x02\x00\x00xp"
)

const afterUUID = `^(?:[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}:)?`

var (
	millis   = regexp.MustCompile(afterUUID + `(\d{13})$`)
	seconds  = regexp.MustCompile(afterUUID + `(\d{10})(?:\.\d{1,9})?$`)
	earliest = time.Date(2010, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Expiry returns the time that a value stores, in epoch milliseconds: bare, in
// JSON quotes, after a UUID and a colon, or as a Java-serialized String or Long.
func Expiry(value string) (time.Time, bool) { return storedTime(value, millis, 1) }

// ExpiryInSeconds is Expiry for Unix seconds, which may have a fraction or be a Java-serialized
// Integer. Many an ID has ten digits too, so nothing may be deleted on its word alone.
func ExpiryInSeconds(value string) (time.Time, bool) { return storedTime(value, seconds, 1000) }

func storedTime(value string, digits *regexp.Regexp, millisEach int64) (time.Time, bool) {
	if long, isLong := strings.CutPrefix(value, javaLong); isLong && len(long) == 8 {
		value = strconv.FormatUint(binary.BigEndian.Uint64([]byte(long)), 10)
	} else if integer, isInteger := strings.CutPrefix(value, javaInteger); isInteger && len(integer) == 4 {
		value = strconv.Itoa(int(int32(binary.BigEndian.Uint32([]byte(integer)))))
	} else if content, isString := JavaStringBytes(value); isString {
		value = content
	} else if len(value) > 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value = value[1 : len(value)-1]
	}
	match := digits.FindStringSubmatch(value)
	if match == nil {
		return time.Time{}, false
	}
	count, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || count*millisEach < earliest.UnixMilli() {
		return time.Time{}, false
	}
	return time.UnixMilli(count * millisEach), true
}

// JavaStringBytes returns the content of a Java-serialized String, still in
// Java's modified UTF-8.
func JavaStringBytes(serialized string) (string, bool) {
	rest, isString := strings.CutPrefix(serialized, JavaString)
	if !isString || len(rest) < 2 || int(rest[0])<<8|int(rest[1]) != len(rest)-2 {
		return "", false
	}
	return rest[2:], true
}
