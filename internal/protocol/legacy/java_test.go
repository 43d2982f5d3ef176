package legacy

import (
	"encoding/json"
	"os"
	"testing"
	"unicode/utf16"
)

type fixtures struct {
	Millis                int64
	Long, String, Integer []byte
	Names                 []struct{ Plain, Java []byte }
}

func fromTheJDK(t *testing.T) (f fixtures) {
	t.Helper()
	data, err := os.ReadFile("testdata/fixtures.json")
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	if err != nil || len(f.Names) == 0 {
		t.Fatal("no fixtures:", err)
	}
	return f
}

func TestNamesMatchTheJDKInBothDirections(t *testing.T) {
	for _, name := range fromTheJDK(t).Names {
		if decoded, ok := DecodeName(string(name.Java)); !ok || decoded != string(name.Plain) {
			t.Errorf("decoded %q as %q, %v", name.Java, decoded, ok)
		}
		encoded := ""
		for _, r := range string(name.Plain) {
			encoded += modifiedUTF8(r)
		}
		if want, _ := JavaStringBytes(string(name.Java)); encoded != want {
			t.Errorf("encoded %q as %q, want %q", name.Plain, encoded, want)
		}
	}
}

func TestOnlyAWholeSerializedStringIsAName(t *testing.T) {
	for _, key := range []string{"", "lock:1", JavaString, JavaString + "\x00\x02a", JavaString + "\x00\x01ab"} {
		if name, ok := DecodeName(key); ok {
			t.Errorf("decoded %q as %q", key, name)
		}
	}
	if name, _ := DecodeName(JavaString + "\x00\x04\xed\xa0\xbda"); name != "\xed\xa0\xbda" {
		t.Errorf("a lone surrogate became %q", name)
	}
}

func TestEveryFormOfAStoredTimeIsRead(t *testing.T) {
	f := fromTheJDK(t)
	for _, value := range []string{
		"1500000000123", `"1500000000123"`, "123e4567-e89b-12d3-a456-426614174000:1500000000123", string(f.Long), string(f.String),
	} {
		if at, ok := Expiry(value); !ok || at.UnixMilli() != f.Millis || len(value) > MaxValueBytes {
			t.Errorf("read %q as %v, %v", value, at, ok)
		}
	}
}

func TestOtherValuesAreNoStoredTime(t *testing.T) {
	f := fromTheJDK(t)
	for _, value := range []string{
		"", "1", "1500000000", "15000000001234", "1200000000000", "-500000000123", "1500000000123\n", " 1500000000123",
		"host:1500000000123", `"1500000000123`, string(f.Integer), string(f.Long) + "x", string(f.Long[:len(f.Long)-1]),
	} {
		if at, ok := Expiry(value); ok {
			t.Errorf("read %q as %v", value, at)
		}
	}
}

// modifiedUTF8 returns the bytes that Java writes for r.
func modifiedUTF8(r rune) string {
	switch {
	case r == 0:
		return javaNUL
	case r <= 0xffff:
		return string(r)
	}
	var pair []byte
	for _, half := range utf16.AppendRune(nil, r) {
		pair = append(pair, 0xed, 0x80|byte(half>>6)&0x3f, 0x80|byte(half)&0x3f)
	}
	return string(pair)
}

func TestATimeInSecondsIsReadOnlyWhenAskedFor(t *testing.T) {
	integer := string(fromTheJDK(t).Integer) // of 7
	integer = integer[:len(integer)-4] + "\x59\x68\x2f\x00"
	for _, value := range []string{"1500000000", "1500000000.25", `"1500000000"`, JavaString + "\x00\x0a1500000000", integer} {
		_, inMillis := Expiry(value)
		if at, ok := ExpiryInSeconds(value); !ok || at.Unix() != 1500000000 || inMillis {
			t.Errorf("read %q as %v, %v, and as milliseconds: %v", value, at, ok, inMillis)
		}
	}
	for _, value := range []string{"150000000", "1200000000", "1500000000123", "1500000000.", "-1500000000"} {
		if at, ok := ExpiryInSeconds(value); ok {
			t.Errorf("read %q as %v", value, at)
		}
	}
}
