// Package scenarios holds every client to the rules of docs/protocol.md, and has nothing but tests.
//
// A scenario is one rule. It drives a client from outside, through a worker process, while the test
// owns the real servers and the proxy between them. Each scenario runs once for each driver.
//
// A busy machine can delay either side at any point. So a scenario waits for what must happen, and
// reads the clock on the side where a delay cannot make a correct client look wrong.
package scenarios
