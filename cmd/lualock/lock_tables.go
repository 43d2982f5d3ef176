package main

import (
	"fmt"
	"time"
)

// holders prints a table with a row for each holder.
func (p *page) holders(locks ...lockReport) {
	table := p.table("NAME\tSTATE\tWAITERS\tSINCE\tEXPIRES IN\tTOKEN")
	for _, lock := range locks {
		row := func(since, left, token string) {
			fmt.Fprintf(table, "%v\t%s\t%d\t%s\t%s\t%s\n", lock.Name, lock.state(), lock.Waiters, since, left, token)
		}
		if !lock.Held {
			row("-", "-", "-")
		}
		for _, h := range lock.Holders {
			since, left, token := "-", "never", h.Token.Cut(lock.shownBytes(h.owner))
			if h.Since != nil {
				since = h.Since.Format(time.RFC3339)
			}
			if h.RemainingMS != nil {
				left = shortSpan(*h.RemainingMS)
			}
			if h.Token == "" {
				token = lock.who(h.owner)
			}
			row(since, left, token)
		}
		if lock.HoldersCut {
			row("-", "-", fmt.Sprintf("(the list is cut: there are more than %d holders)", len(lock.Holders)))
		}
	}
	_ = table.Flush() // writing to a page cannot fail, since it is in memory
}

// queue prints a table with a row for each of a lock's waiters.
func (p *page) queue(lock lockReport) {
	table := p.table("WAITER\tWANTS\tWAITED\tWHO")
	for i, w := range lock.Queue {
		wants := "exclusive"
		if w.Limit > 0 {
			wants = fmt.Sprint("semaphore of ", w.Limit)
		} else if w.Shared {
			wants = "shared"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", i+1, wants, w.age(), lock.who(w.owner))
	}
	_ = table.Flush()
	if more := lock.Waiters - len(lock.Queue); more > 0 {
		p.linef("and %d more", more)
	}
}

// contention prints a table with a row for each lock.
func (p *page) contention(locks []lockReport) {
	table := p.table("NAME\tWAITERS\tFIRST WAITED\tSTATE\tHOLDER")
	for _, lock := range locks {
		waited, holder := "-", "-"
		if len(lock.Queue) > 0 {
			waited = lock.Queue[0].age()
		}
		if lock.Held {
			holder = lock.who(lock.Holders[0].owner)
		}
		if len(lock.Holders) > 1 {
			holder += " and others"
		}
		fmt.Fprintf(table, "%v\t%d\t%s\t%s\t%s\n", lock.Name, lock.Waiters, waited, lock.state(), holder)
	}
	_ = table.Flush()
}
