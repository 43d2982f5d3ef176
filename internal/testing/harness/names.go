package harness

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Numbered returns n names that start with prefix.
func Numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// AwkwardNames returns names that would be changed by any trimming, escaping or re-encoding.
func AwkwardNames() []string {
	names := []string{
		" padded ", "订单:42", "nul\x00byte", "\xff\xfe", "line\r\nbreak", "UPPER", "a{b}c", "{", "}{", "*", "%s %d",
		"'); redis.call('FLUSHALL') --", "\xac\xed\x00\x05t\x00\x04lock", strings.Repeat("n", 4096),
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		name := make([]byte, 1+random.IntN(64))
		for i := range name {
			name[i] = byte(random.UintN(256))
		}
		names = append(names, string(name))
	}
	return names
}
