package legacy

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Java's modified UTF-8 differs from UTF-8 in two ways: NUL takes two bytes, and
// a character beyond U+FFFF is a surrogate pair of three bytes each.
const javaNUL = "\xc0\x80"

// DecodeName returns the text of a Java-serialized String, in UTF-8. Bytes that
// have no such form, a lone surrogate for one, stay as they are.
func DecodeName(serialized string) (string, bool) {
	rest, isString := JavaStringBytes(serialized)
	if !isString {
		return "", false
	}
	name := make([]byte, 0, len(rest))
	for rest != "" {
		if strings.HasPrefix(rest, javaNUL) {
			name, rest = append(name, 0), rest[2:]
		} else if r := utf16.DecodeRune(surrogateAt(rest, 0), surrogateAt(rest, 3)); r != utf8.RuneError {
			name, rest = utf8.AppendRune(name, r), rest[6:]
		} else {
			name, rest = append(name, rest[0]), rest[1:]
		}
	}
	return string(name), true
}

// surrogateAt returns 0 if there is none at i.
func surrogateAt(s string, i int) rune {
	if len(s) < i+3 || s[i] != 0xed || s[i+1]&0xe0 != 0xa0 || s[i+2]&0xc0 != 0x80 {
		return 0
	}
	return 0xd000 | rune(s[i+1]&0x3f)<<6 | rune(s[i+2]&0x3f)
}
