package legacy

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/uuid"
)

func serialize(content string) string {
	return string(binary.BigEndian.AppendUint16([]byte(JavaString), uint16(len(content)))) + content
}

// FuzzValues guards reap, which deletes a key on the strength of what Expiry reads.
func FuzzValues(f *testing.F) {
	f.Add(`"1500000000123"`, int64(1500000000123))
	f.Add("123e4567-e89b-12d3-a456-426614174000:1500000000123", int64(-1))
	f.Add(javaLong+"\x00\x00\x01\x5d\x3e\xf7\x98\x7b", int64(1262303999999))
	f.Add("lock:\x00订单🔒\ufffd", int64(9999999999999))
	f.Add("\xed\xa0\xbd\xc0", int64(10000000000000))
	f.Fuzz(func(t *testing.T, value string, ms int64) {
		if len(value) > 1<<14 {
			t.Skip() // it might not fit a serialized String
		}
		checkSpellsItsTime(t, value)
		checkSpellsItsTime(t, serialize(value))
		checkName(t, value)

		digits := strconv.FormatInt(ms, 10)
		for _, form := range []string{digits, `"` + digits + `"`, serialize(digits), serializeLong(ms), uuid.Max.String() + ":" + digits} {
			at, ok := Expiry(form)
			if ok != (ms >= earliest.UnixMilli() && ms < 1e13) || ok && at.UnixMilli() != ms {
				t.Fatalf("read %q as %v, %v", form, at, ok)
			}
		}
	})
}

func serializeLong(n int64) string {
	return string(binary.BigEndian.AppendUint64([]byte(javaLong), uint64(n)))
}

// checkSpellsItsTime writes the time that was read in each known form, and wants the value back.
func checkSpellsItsTime(t *testing.T, value string) {
	t.Helper()
	at, ok := Expiry(value)
	if !ok {
		return
	}
	plain := strconv.FormatInt(at.UnixMilli(), 10)
	if colon := strings.LastIndex(value, ":"+plain); colon >= 36 && uuid.Validate(value[colon-36:colon]) == nil {
		plain = value[colon-36:colon+1] + plain
	}
	known := value == plain || value == `"`+plain+`"` || value == serialize(plain) || value == serializeLong(at.UnixMilli())
	if !known || len(value) > MaxValueBytes {
		t.Fatalf("read %q as %v", value, at)
	}
}

func checkName(t *testing.T, name string) {
	t.Helper()
	if decoded, ok := DecodeName(serialize(name)); !ok || len(decoded) > len(name) {
		t.Fatalf("decoded %q as %q, %v", name, decoded, ok)
	}
	if !utf8.ValidString(name) {
		return
	}
	var encoded strings.Builder
	for _, r := range name {
		encoded.WriteString(modifiedUTF8(r))
	}
	if decoded, _ := DecodeName(serialize(encoded.String())); decoded != name {
		t.Fatalf("%q came back as %q", name, decoded)
	}
}
