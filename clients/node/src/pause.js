'use strict';

// How long a waiter pauses before it asks again, unless a message comes first.

const { isLualockToken } = require('./token');

const REFRESH_PAUSE = 1000;
const FOREIGN_HOLDER_PAUSE = 250;
const MIN_POLL_PAUSE = 50;
const MIN_PAUSE_WITH_PLACE = 20;

// The server may have to copy a large value for each request. The pause grows with the value and with the number of
// waiters, so that the load on the server does not.
const LARGE_VALUE = 64 * 1024;
const PAUSE_PER_BYTE = 1e-4;
const MAX_LARGE_PAUSE = 30_000;

/**
 * The pause grows with the client's waiters, so that up to a thousand of them send about a thousand commands a second.
 * @param {number} waiters
 */
function pollPause(waiters) {
  return Math.min(Math.max(MIN_POLL_PAUSE, waiters), REFRESH_PAUSE) * (1 + Math.random() / 2);
}

/**
 * A hand-off lasts at most the waiter's lease, and its message may be lost. So a waiter with a place must ask before
 * the hand-off expires, or the next waiter gets its turn.
 * @param {number} lease
 */
const longestPauseWithPlace = lease => Math.max(lease / 3, MIN_PAUSE_WITH_PLACE);

/**
 * @param {import('./claim').Refusal} refusal
 * @param {object} waiter
 * @param {number} waiter.lease that it asks for
 * @param {boolean} waiter.expectsMessage
 * @param {number} waiter.waiters how many the client has in all
 * @param {number} waiter.askers how many of those ask for this name
 */
function pauseAfter({ holder, remaining, queued, watch, bytesRead }, { lease, expectsMessage, waiters, askers }) {
  // Another library's release sends no message.
  let pause = !expectsMessage ? pollPause(waiters) : isLualockToken(holder) ? REFRESH_PAUSE : FOREIGN_HOLDER_PAUSE;
  if (queued) pause = Math.min(pause, longestPauseWithPlace(lease));
  if (bytesRead > LARGE_VALUE) pause = Math.max(pause, Math.min(bytesRead * askers * PAUSE_PER_BYTE, MAX_LARGE_PAUSE));
  return watch ? Math.min(pause, remaining + 1) : pause;
}

exports.longestPauseWithPlace = longestPauseWithPlace;
exports.pauseAfter = pauseAfter;
exports.pollPause = pollPause;
