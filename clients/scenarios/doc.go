// Package scenarios checks every client against the rules of docs/protocol.md. It has nothing but tests.
//
// A scenario tests one rule. It drives a client from outside, through a worker process, while the test controls the
// real servers and a proxy in front of them. Each scenario runs once for each driver. A driver is one way to start a
// worker: a language, and a Redis library.
//
// A busy machine can delay the test or the client at any point. So a scenario waits for what must happen, and does not
// assume how long it takes. Where it has to compare times, it reads the clock before or after a step in such a way
// that a delay cannot make a correct client fail.
package scenarios
