// Package faultrun tests the library under faults, and has nothing but tests.
//
// Worker processes contend for a few names, each through proxies of its own,
// while a seeded schedule breaks connections, workers and servers, floods a
// worker with callers, closes or cuts off a client in the middle of a call, and
// replaces servers by fresh ones. The workers write down when they trusted each
// hold, and a checker compares that history with what the configuration promises.
//
// go test applies each brief fault once to every configuration, and make soak goes
// on for longer. A seed fixes the faults, their order and their targets. It does
// not fix how the processes interleave, so a failed run keeps its history.
package faultrun
