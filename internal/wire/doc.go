// Package wire carries commands to Redis and brings back the replies. It knows
// nothing of locks.
//
// A [Router] is the way in. It takes a [Request], finds the server that has the
// request's key, and sends the request until it has an answer or its time is
// up. Each of those sends is an attempt. The [Response] has the last reply, and
// says what became of the earlier attempts.
//
// Below the Router, each server has a pipe: one connection that all callers
// share. Inside the package a request travels as a call, which has one owner at
// a time and never leaves the package.
//
//	url.go, parameters.go               what a URL says
//	dial.go, socket.go                  logging in, and opening a socket
//	in_process.go                       a test's server that has no socket
//	tls.go, pem.go                      which certificates are accepted and shown
//	router.go, resend.go, faults.go     where a call goes, and whether it goes again
//	backoff.go                          the pause before another try
//	cluster.go, slots.go                the masters of a Cluster
//	slots_parse.go                      reading CLUSTER SLOTS and redirects
//	refresh.go, survey.go               when and whom to ask for the slots
//	continuity.go                       whether an answer is from the same Cluster
//	sentinel.go                         which master the Sentinels mean
//	sentinel_members.go                 which Sentinels there are
//	sentinel_follow.go                  listening to one Sentinel
//	pipe.go, connection.go              one connection that all calls share
//	batch.go, reader.go                 writing a batch of calls, and reading their replies
//	gather.go                           when a small batch waits for more calls
//	merge.go                            several calls in one command
//	lane.go, window.go                  what goes first, and how much is in flight
//	script_loader.go                    which call sends a script's source
//	watchdog.go                         timeouts
//	direct.go, peek.go                  the shortcut for a lone caller, and the socket below redigo
//	subscribe.go                        pub/sub
//	log.go                              one line for a lasting problem
package wire
