// Package faultrun tests the library under faults, and has nothing but tests.
//
// Worker processes contend for a few names, each through proxies of its own,
// while a seeded schedule breaks connections, workers and servers, floods a
// worker with callers, closes or cuts off a client in the middle of a call, and
// replaces servers by fresh ones. The workers write down when they trusted each
// hold, and a checker compares that history with what the configuration promises.
//
// go test applies each brief fault once to every configuration, and make soak goes on for longer. A seed
// fixes the faults, their order and their targets. It does not fix how the processes interleave, so a
// failed run keeps its history.
//
// The package uses a few words of its own. A job is a loop that every worker runs, and a turn is one round of it. A
// guest is a client in another language that a worker drives. An ambush is a fault that starts at a chosen command of
// one call, and a trap is the proxy hook that starts it. A breach is a broken rule. An amnesty is a time in which the
// servers may have lost writes, which excuses some breaches. A stray is an acquire that reaches the server late, on a
// connection that the client has given up.
package faultrun
