'use strict';

const { COMMAND_TIMEOUT } = require('./claim');
const { HeldError, LostError, quote } = require('./errors');
const { trustedUntil } = require('./lock');
const { until } = require('./time');

const REFRESH_PAUSE = 1000;
const MIN_REFRESH_PAUSE = 20;
// How long a caller who gives up waits for the release. It goes on in the background after that.
const LEAVE_GRACE = 500;

/** @typedef {InstanceType<typeof import('./claim').Claim>} Claim */

const pollPause = () => 50 + 50 * Math.random();

/**
 * @param {Claim} claim
 * @param {import('./claim').Refusal} refusal
 */
function held(claim, { holder, remaining }) {
  const by = holder.length > 0 ? quote(holder) : 'a key that is no lock';
  const lease = remaining === Infinity ? 'and never expires' : `for ${remaining} ms more`;
  return new HeldError(`${claim.subject} is held by ${by} ${lease}`, holder, remaining);
}

/**
 * Asks until the lock is granted or the terms say to stop. Only one request is ever in flight:
 * on a single connection, a second would only queue behind one that hangs.
 * @param {Claim} claim
 * @param {InstanceType<typeof import('./subscriber').Subscriber>} subscriber
 */
async function waitForGrant(claim, subscriber) {
  const { ttl, timeout, signal } = claim.terms;
  // Hints name the first token. A claim changes its token only once it has stopped using the queue.
  const { token } = claim;
  signal?.throwIfAborted();
  const giveUpAt = performance.now() + (timeout || COMMAND_TIMEOUT);
  /** @type {import('./claim').Refusal | undefined} */
  let refusal;
  let fault;
  let grantedLate = false;
  let mustRelease = true;
  let longestPause = Infinity;

  try {
    do {
      const hint = subscriber.nextHint(token);
      const { channel } = subscriber;
      let answer;
      try {
        answer = await until(claim.acquire(channel), giveUpAt, signal);
      } catch (error) {
        if (!claim.mayPass(error)) throw error;
        [refusal, fault] = [undefined, error];
        await until(hint, Math.min(performance.now() + Math.min(pollPause(), longestPause), giveUpAt), signal);
        continue;
      }
      if (!answer || signal?.aborted) break;

      if (answer.granted) {
        if (trustedUntil(answer.sentAt, ttl).remaining() > 0) {
          mustRelease = false;
          return answer;
        }
        // One late grant may be a hiccup. To ask for ever would keep the lock from everyone.
        if (grantedLate) throw new LostError(`${claim.subject} was lost: Redis takes longer to answer than its ttl`);
        grantedLate = true;
        continue;
      }

      const stillPruning = answer.holder.length === 0 && answer.remaining === 0;
      if (stillPruning) continue;
      refusal = answer;
      if (timeout === 0) {
        mustRelease = grantedLate || fault !== undefined;
        break;
      }
      grantedLate = false;
      if (answer.queued) subscriber.open();
      // A hand-off lasts at most our TTL, and its message may be lost. We must look before it
      // expires, or the next waiter gets our turn.
      longestPause = answer.queued ? Math.max(ttl / 3, MIN_REFRESH_PAUSE) : Infinity;
      const pause = Math.min(answer.queued && channel ? REFRESH_PAUSE : pollPause(), answer.remaining, longestPause);
      await until(hint, Math.min(performance.now() + pause, giveUpAt), signal);
    } while (performance.now() < giveUpAt && !signal?.aborted);

    signal?.throwIfAborted();
    throw refusal ? held(claim, refusal) : claim.unavailable('acquire', fault);
  } finally {
    subscriber.forget(token);
    // If this fails too, the place or the lease expires, and the caller needs the first error more.
    if (mustRelease) await until(claim.release().catch(() => {}), performance.now() + LEAVE_GRACE);
  }
}

module.exports = { waitForGrant };
