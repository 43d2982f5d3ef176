package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

// listPage is how many locks are sorted and printed together, which bounds the memory.
const listPage = 10_000

// listing prints locks a page at a time. It belongs to the goroutine that scans.
type listing struct {
	asJSON  bool
	pending []lockReport
	printed int
}

const listOpening = "{\n  \"locks\": ["

func (l *listing) flush() error {
	locks := l.pending
	if len(locks) == 0 {
		return nil
	}
	slices.SortFunc(locks, func(a, b lockReport) int { return cmp.Compare(a.Name, b.Name) })
	separator := ","
	if l.printed == 0 {
		separator = listOpening
	}
	l.pending, l.printed = nil, l.printed+len(locks)
	if !l.asJSON {
		return printLocks(locks...)
	}
	out := bufio.NewWriter(os.Stdout)
	for _, lock := range locks {
		encoded, err := json.Marshal(lock)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", separator, encoded)
		separator = ","
	}
	return out.Flush()
}

func (l *listing) finish(complete bool) error {
	err := l.flush()
	switch {
	case err != nil:
	case l.asJSON && l.printed == 0:
		_, err = fmt.Printf("%s],\n  \"complete\": %t\n}\n", listOpening, complete)
	case l.asJSON:
		_, err = fmt.Printf("\n  ],\n  \"complete\": %t\n}\n", complete)
	case l.printed == 0 && complete:
		_, err = fmt.Println("No locks match.")
	}
	return err
}
