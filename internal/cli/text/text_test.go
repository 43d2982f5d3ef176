package text

import (
	"encoding/json"
	"testing"
)

func TestBytesAreSafeToShowAndSurviveJSON(t *testing.T) {
	for b, want := range map[Bytes][2]string{
		"job:1":                      {`job:1`, `"job:1"`},
		"订单":                         {`订单`, `"订单"`},
		"":                           {`""`, `""`},
		"a b":                        {`"a b"`, `"a b"`},
		"\x1b[2J\n":                  {`"\x1b[2J\n"`, `"\u001b[2J\n"`},
		"\x7f\u009b\u202e\U000e0001": {`"\x7f\u009b\u202e\U000e0001"`, `"\u007f\u009b\u202e\udb40\udc01"`},
		"\xac\xed":                   {`"\xac\xed"`, `{"base64":"rO0="}`},
	} {
		data, err := json.Marshal(b)
		if got := [2]string{b.String(), string(data)}; err != nil || got != want {
			t.Errorf("%q is shown as %q, %v; want %q", string(b), got, err, want)
		}
		var back Bytes
		if err := json.Unmarshal(data, &back); err != nil || back != b {
			t.Errorf("%s came back as %q, %v", data, string(back), err)
		}
	}
}

func TestLineHasNoControlCharacters(t *testing.T) {
	if got := Line("a\nb\x1b\xff\u202e\n"); got != "a b\ufffd\ufffd\ufffd" {
		t.Fatalf("got %q", got)
	}
}
