'use strict';

const { performance } = require('node:perf_hooks');
const { HeldError, LostError, quote } = require('./errors');
const { trustedUntil } = require('./lock');
const { longestPauseWithPlace, pauseAfter, pollPause } = require('./pause');
const { COMMAND_TIMEOUT, unavailable } = require('./retry');
const { until } = require('./time');
const { uuidOf } = require('./token');
const { Fault, transientOrThrow } = require('./wire/faults');

// How long a caller that gives up waits for its claim to be withdrawn. After that, it goes on in the background.
const WITHDRAW_WAIT = 500;

/**
 * @typedef {import('./claim').Claim} Claim
 * @typedef {import('./claim').Grant} Grant
 * @typedef {import('./claim').Refusal} Refusal
 * @typedef {Refusal | Fault} Obstacle
 */

/**
 * Asks for the lock until it is granted or the caller's time is up. It has at most one request in flight. A hand-off
 * message only makes it ask again: the hold always starts on a reply.
 */
class Wait {
  #claim;
  #subscriber;
  #giveUpAt;
  /** What a hand-off to our place publishes. */
  #message;
  /** @type {Obstacle | undefined} what we met last, which decides the error if time runs out */
  #obstacle;
  #queued = false;
  #grantedLate = false;

  /**
   * @param {Claim} claim
   * @param {import('./subscriber').Subscriber} subscriber
   */
  constructor(claim, subscriber) {
    this.#claim = claim;
    this.#subscriber = subscriber;
    this.#giveUpAt = performance.now() + (claim.terms.timeout || COMMAND_TIMEOUT);
    this.#message = uuidOf(claim.token);
  }

  /**
   * Returns the grant, or throws once the terms say to stop.
   * @param {import('./line').Lines} lines
   */
  async run(lines) {
    const { name, timeout, signal } = this.#claim.terms;
    signal?.throwIfAborted();
    // A try takes no place in the queue, so it does not join the line.
    const ticket = timeout > 0 ? lines.join(name, this) : undefined;
    let grant;
    try {
      if (ticket?.turn) {
        await until(ticket.turn, this.#giveUpAt, signal);
        this.#obstacle = ticket.line.lastObstacle;
      }
      if (!ticket?.turn || this.#mayGoOn()) grant = await this.#askUntilGranted(ticket?.line);
      if (grant) return grant;
      signal?.throwIfAborted();
      throw this.#timeoutError();
    } finally {
      this.#subscriber.forget(this.#message);
      const release = grant ? undefined : this.#claim.withdraw();
      ticket?.leave();
      // If the release fails too, the place or the lease expires. The caller gets the first error, which matters more.
      if (release) await until(release.catch(() => {}), performance.now() + WITHDRAW_WAIT);
    }
  }

  /**
   * @param {import('./line').Line | undefined} line
   * @returns {Promise<Grant | undefined>}
   */
  async #askUntilGranted(line) {
    const { timeout, signal } = this.#claim.terms;
    const subscriber = this.#subscriber;
    let handedOff = false;
    let expectedMessage = false;

    do {
      const { channel } = subscriber;
      const asking = this.#claim.acquire(channel ? { channel, message: this.#message } : undefined, handedOff);
      // The request is sent first, so that the server can already work on it. We cannot miss the message, because no
      // input is read before the next await.
      let hinted = false;
      const hint = subscriber.nextHint(this.#message).then(gotMessage => {
        hinted = true;
        return gotMessage;
      });
      let answer;
      try {
        answer = await until(asking, this.#giveUpAt, signal);
      } catch (error) {
        answer = transientOrThrow(error);
      }
      if (!answer || signal?.aborted) break;

      if (!(answer instanceof Fault)) {
        if (answer.granted) {
          if (answer.had && expectedMessage && !hinted) subscriber.missed();
          if (this.#cameInTime(answer)) return answer;
          expectedMessage = false;
          continue;
        }
        if (answer.unfinished) continue;
        [this.#grantedLate, this.#queued] = [false, answer.queued];
      }
      this.#obstacle = answer;
      if (timeout === 0 && !(answer instanceof Fault)) break;

      if (line) line.lastObstacle = answer;
      const askAgainAt = performance.now() + this.#pauseAfter(answer, line?.asking ?? 1);
      handedOff = await until(hint, Math.min(askAgainAt, this.#giveUpAt), signal) ?? false;
      expectedMessage = !hinted && !(answer instanceof Fault) && answer.queued && channel !== undefined;
    } while (this.#mayGoOn());
    return undefined;
  }

  #mayGoOn() {
    return performance.now() < this.#giveUpAt && !this.#claim.terms.signal?.aborted;
  }

  /** @param {Grant} grant */
  #cameInTime({ sentAt }) {
    if (trustedUntil(sentAt, this.#claim.terms.firstLease).remaining() > 0) return true;
    // One late grant may come from a short stall, so we ask again. To go on for ever would keep the lock from everyone.
    if (this.#grantedLate) {
      throw new LostError(`${this.#claim.subject} was lost: Redis takes longer to answer than its ttl`);
    }
    this.#grantedLate = true;
    return false;
  }

  /**
   * Returns how long to wait for a message, and subscribes if one may come.
   * @param {Obstacle} obstacle
   * @param {number} askers how many of the client's waiters ask for this name
   */
  #pauseAfter(obstacle, askers) {
    const { name, firstLease: lease } = this.#claim.terms;
    const subscriber = this.#subscriber;
    const { waiters } = subscriber;
    if (obstacle instanceof Fault) {
      return Math.min(pollPause(waiters), this.#queued ? longestPauseWithPlace(lease) : Infinity);
    }
    if (!obstacle.queued) {
      subscriber.warnOnce("cannot use a lock's queue, so its waiters poll in no order", `: ${quote(name)}`);
    }
    const expectsMessage = obstacle.queued && subscriber.listen(name);
    return pauseAfter(obstacle, { lease, expectsMessage, waiters, askers });
  }

  #timeoutError() {
    const obstacle = this.#obstacle;
    if (!obstacle || obstacle instanceof Fault) return unavailable('acquire', this.#claim.terms.name, obstacle);
    const { holder, remaining } = obstacle;
    const by = holder.length > 0 ? quote(holder) : 'a key that is no lock';
    const lease = remaining === Infinity ? 'and never expires' : `for ${remaining} ms more`;
    const limits = explainLimits(obstacle.limit, this.#claim.terms.limit);
    return new HeldError(`${this.#claim.subject} is held by ${by} ${lease}${limits}`, holder, remaining);
  }
}

/**
 * Returns the end of the message for a shared request that met shared holds with another limit, and otherwise ''.
 * @param {number | undefined} found
 * @param {number | undefined} asked
 */
function explainLimits(found, asked) {
  if (found === undefined || asked === undefined || found === asked) return '';
  return ` as ${sharedKind(found)}, and a request for ${sharedKind(asked)} must wait until all those holders have gone`;
}

/** @param {number} limit */
function sharedKind(limit) {
  return limit === 0 ? 'a read lock with no limit' : `a semaphore with a limit of ${limit}`;
}

exports.Wait = Wait;
