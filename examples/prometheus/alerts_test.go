package metrics_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
)

// Prometheus 2 and 3 disagree on whether a range includes its first moment. So the
// tests leave out the one minute in which that decides whether an alert has ended.
const (
	lost        = "LualockLockLost"
	failing     = "LualockRenewalsFailing"
	unreachable = "LualockServerUnreachable"
	waiting     = "LualockCallersWaiting"
)

func TestTheRulesAreValidAndEachSaysWhatToType(t *testing.T) {
	var names []string
	for _, rule := range strings.Split(rules(t), "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		names = append(names, name)
		if !strings.Contains(rule, "`lualock status NAME`") && !strings.Contains(rule, "`lualock list --contended") {
			t.Errorf("%s names no command", name)
		}
	}
	if tested := []string{lost, failing, unreachable, waiting}; !slices.Equal(names, tested) {
		t.Errorf("the rules are %q, but the tests are for %q", names, tested)
	}
	promtool(t, nil, "check", "rules", "rules.yml")
}

func TestEveryScraperGetsTheNamesThatTheManualLists(t *testing.T) {
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(lualock_\\w+)`").FindAllStringSubmatch(readPage(t, "../../docs/metrics.md"), -1) {
		listed = append(listed, row[1])
	}
	slices.Sort(listed)
	p := start(t)
	p.loseALock()
	histogramPart := regexp.MustCompile(`_(bucket|sum|count)$`)
	for _, accept := range []string{prometheus2, prometheus3} {
		served := map[string]bool{}
		for series := range p.scrapeAs(accept) {
			// A name with a dot is quoted inside the braces, so here it comes out empty.
			if name, _, _ := strings.Cut(series, "{"); name != "target_info" {
				served[histogramPart.ReplaceAllString(name, "")] = true
			}
		}
		if got := slices.Sorted(maps.Keys(served)); !slices.Equal(got, listed) {
			t.Errorf("a scraper that accepts %s gets %q, want %q", accept, got, listed)
		}
	}
}

func TestNothingFiresForAHealthyClient(t *testing.T) {
	p, h := start(t), history{}
	h.until(10, p.scrape())
	l := p.acquire()
	ok(t, l.Extend(context.Background(), time.Hour))
	p.counted(lualock.EventRenew)
	h.until(20, p.scrape())
	p.release(l)
	finish := p.contend()
	h.until(25, p.scrape())
	finish()
	h.until(40, p.scrape())
	h.quiet(0, 39)
	h.check(t)
}

func TestTheFirstLossFiresAndSoDoesTheNext(t *testing.T) {
	p, h := start(t), history{}
	h.until(10, p.scrape())
	p.loseALock()
	h.until(20, p.scrape())
	p.loseALock()
	h.until(30, p.scrape())
	h.quiet(0, 9)
	h.fires(10, 14, lost)
	h.quiet(15, 19)
	h.fires(20, 24, lost)
	h.quiet(25, 29)
	h.check(t)
}

func TestAPlainIncreaseSeesTheFirstLoss(t *testing.T) {
	p, h := start(t), history{}
	h.until(10, p.scrape())
	p.loseALock()
	h.until(20, p.scrape())
	const plain = "count(increase(lualock_losses_total[5m]) > 0)"
	h.expect(9, plain)
	h.expect(10, plain, "{}")
	h.check(t)
}

func TestALossBeforeTheFirstScrapeFiresOnceDespiteGaps(t *testing.T) {
	p, h := start(t), history{}
	p.loseALock()
	h.until(10, nil)
	h.until(12, p.scrape())
	h.until(13, nil) // while the alert fires
	h.until(20, p.scrape())
	h.until(22, nil)
	h.until(30, p.scrape())
	h.until(80, nil) // nearly the hour that the rule looks back
	h.until(90, p.scrape())
	h.quiet(0, 9)
	h.fires(10, 14, lost)
	h.quiet(15, 89)
	h.check(t)
}

func TestALossDuringAGapFiresWhenScrapingResumes(t *testing.T) {
	p, h := start(t), history{}
	h.until(10, p.scrape())
	h.until(30, nil)
	p.loseALock()
	h.until(40, p.scrape())
	h.quiet(0, 29)
	h.fires(30, 34, lost)
	h.quiet(35, 39)
	h.check(t)
}

func TestARestartIsNoLossButALossSoonAfterItIs(t *testing.T) {
	old, restarted, h := start(t), start(t), history{}
	old.loseALock()
	old.loseALock()
	h.until(10, old.scrape())
	h.until(12, restarted.scrape())
	restarted.loseALock()
	h.until(30, restarted.scrape())
	h.quiet(5, 11)
	h.fires(12, 15, lost)
	h.quiet(17, 29)
	h.check(t)
}

func TestAFailedRenewalFiresThoughTheLockSurvives(t *testing.T) {
	p, h := start(t), history{}
	l := p.acquire()
	h.until(10, p.scrape())
	p.server.SetDown(true)
	fails(t, l.Extend(context.Background(), time.Hour), lualock.ErrUnavailable)
	p.counted(lualock.EventRenew)
	h.until(11, p.scrape()) // too short for the alert on the server
	p.server.SetDown(false)
	p.release(l)
	h.until(30, p.scrape())
	h.quiet(0, 9)
	h.fires(10, 13, failing)
	h.quiet(15, 29)
	h.check(t)
}

func TestAServerOutOfReachFiresFromOnePingToTheNext(t *testing.T) {
	p, h := start(t), history{}
	ok(t, p.client.Ping(context.Background()))
	h.until(10, p.scrape())
	p.server.SetDown(true)
	fails(t, p.client.Ping(context.Background()), lualock.ErrUnavailable)
	h.until(15, p.scrape())
	p.server.SetDown(false)
	h.until(20, p.scrape()) // the client is idle, so it does not know yet
	ok(t, p.client.Ping(context.Background()))
	h.until(30, p.scrape())
	h.quiet(0, 11)
	h.fires(12, 19, unreachable)
	h.quiet(20, 29)
	h.check(t)
}

func TestALongWaitFiresUntilItEnds(t *testing.T) {
	p, h := start(t), history{}
	h.until(10, p.scrape())
	finish := p.contend()
	h.until(30, p.scrape())
	finish()
	h.until(40, p.scrape())
	h.quiet(0, 19)
	h.fires(20, 29, waiting)
	h.quiet(30, 39)
	h.check(t)
}
