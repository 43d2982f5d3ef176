package clock

import (
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/clocktest"
)

func TestAMomentHasComeWhenEitherClockSaysSo(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct{ ahead, wallGain, want time.Duration }{
		"the clocks agree":            {time.Minute, 0, time.Minute},
		"at the moment itself":        {0, 0, 0},
		"after a short suspension":    {time.Minute, 20 * time.Second, 40 * time.Second},
		"after a long suspension":     {time.Minute, time.Hour, -59 * time.Minute},
		"the wall clock was put back": {-time.Second, -time.Hour, -time.Second},
	} {
		moment := clocktest.BeforeSuspension(now.Add(c.ahead), c.wallGain)
		if left, before := Left(now, moment), Before(now, moment); left != c.want || before != (c.want > 0) {
			t.Errorf("%s: %v left, before it: %v", name, left, before)
		}
		if skew := Skew(moment, now); skew != c.wallGain {
			t.Errorf("%s: a skew of %v", name, skew)
		}
	}
}
