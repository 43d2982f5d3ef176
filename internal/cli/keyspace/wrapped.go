package keyspace

import (
	"encoding/binary"
	"encoding/json"
	"html"
	"strings"
	"unicode/utf8"

	"github.com/lualock/lualock/internal/protocol/legacy"
)

// Wrapping is what one of Spring's stock serializers has put around a name.
type Wrapping int

const (
	// Plain is a name that no serializer has changed.
	Plain Wrapping = iota
	// JavaString is a String that went through Java's own serializer.
	JavaString
	// OtherWrapping is a JSON string, an XML element, or a byte array that went through Java's own serializer.
	OtherWrapping
)

// javaBytes is what ObjectOutputStream writes before a byte array's four-byte length.
const javaBytes = "\xac\xed\x00\x05ur\x00\x02[B\xac\xf3\x17\xf8\x06\x08T\xe0\x02\x00\x00xp"

// Unwrap returns the name that a serializer has turned into key, or else key itself.
func Unwrap(key string) (name string, how Wrapping) {
	if name, isJava := legacy.DecodeName(key); isJava {
		return name, JavaString
	}
	if rest, found := strings.CutPrefix(key, javaBytes); found &&
		len(rest) >= 4 && int(binary.BigEndian.Uint32([]byte(rest[:4]))) == len(rest)-4 {
		return rest[4:], OtherWrapping
	}
	if rest, found := strings.CutPrefix(key, "<string>"); found && strings.HasSuffix(rest, "</string>") {
		return html.UnescapeString(strings.TrimSuffix(rest, "</string>")), OtherWrapping
	}
	if strings.HasPrefix(key, `"`) && utf8.ValidString(key) {
		var decoded string
		if json.Unmarshal([]byte(key), &decoded) == nil {
			return decoded, OtherWrapping
		}
	}
	return key, Plain
}

func isWrapped(key string) bool {
	_, how := Unwrap(key)
	return how != Plain
}

// wrappedGlob returns a glob that matches every wrapped form of every name that p matches. It matches some other keys
// too, so the caller must filter them. The glob requires the first byte of a wrapping, and the longest literal piece
// of p that no serializer would escape.
func (p Pattern) wrappedGlob() string {
	mayBeRewritten := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&'`, r) }
	longest := ""
	for _, part := range p.parts {
		for _, piece := range strings.FieldsFunc(part.literal, mayBeRewritten) {
			if len(piece) > len(longest) {
				longest = piece
			}
		}
	}
	return "[\xac\"<]*" + Escape(longest) + "*"
}
