'use strict';

const { quote } = require('./errors');
const { withRetries, mayBeQueueRefusal } = require('./retry');
const { companion, scripts, timeLeft } = require('./scripts');
const { Moment } = require('./time');
const { newToken, successor } = require('./token');
const { Fault } = require('./wire/faults');

const PLACE_TTL = 5000;
const LONG_AGO = new Moment(-Infinity, -Infinity);

/**
 * @typedef {object} Grant
 * @property {true} granted
 * @property {Moment} sentAt
 * @property {number | undefined} fence
 * @property {boolean} had the token held the lock before this request
 *
 * @typedef {object} Refusal
 * @property {false} granted
 * @property {Buffer} holder
 * @property {number} remaining
 * @property {boolean} queued
 * @property {boolean} watch no other waiter will ask when the holder's lease ends, so this one must
 * @property {boolean} unfinished the script spent its work on dead waiters, and must be called again at once
 * @property {number} bytesRead
 * @property {number | undefined} limit that of the present holds: 0 for a read lock, undefined if they are not shared
 *
 * @typedef {import('./wire/router').Request['keys']} Keys
 */

/**
 * One caller's effort to get a lock. A hold keeps its claim, because every request for the token goes through it. That
 * is how it makes sure that no request follows the release.
 */
class Claim {
  #router;
  #queueKey;
  /** @type {Map<Promise<unknown>, import('./wire/link').Link>} the requests that the release must not overtake */
  #pending = new Map();
  #released = false;
  // What the server may have for our token. An acquire that is in flight may still leave a hold or a place.
  #mayHaveHold = false;
  #mayHavePlace = false;
  #acquireInFlight = false;
  /** The token that was granted the lock before a move. It is set until that token has been released. See #move. */
  #oldToken = '';
  /** @type {number | undefined} */
  #keepUntil;

  /**
   * @param {import('./wire/router').Router} router
   * @param {import('./terms').Terms} terms
   */
  constructor(router, terms) {
    this.#router = router;
    this.#queueKey = companion(terms.name, 'queue');
    this.terms = terms;
    this.token = newToken(terms.label);
  }

  get subject() {
    return `lock ${quote(this.terms.name)}`;
  }

  /**
   * Asks for the lock once. A waiter also takes or refreshes its place. If a Fault interrupts a move, the next call
   * continues that move.
   * @param {{channel: string, message: string} | undefined} handOff what a hand-off to the place is to publish
   * @param {boolean} urgent
   * @returns {Promise<Grant | Refusal>}
   */
  async acquire(handOff, urgent) {
    if (this.#oldToken) {
      const grant = await this.#move();
      if (grant) return grant;
      // The hold is gone. Release the old token, or its place could still be handed the lock.
      await this.#sendRelease(this.#oldToken, () => !this.#released);
      this.#oldToken = '';
    }

    // The queue is tried every time, because a waiter with no place gets no turn while others have one.
    try {
      return await this.#ask(true, handOff, urgent);
    } catch (error) {
      if (!mayBeQueueRefusal(error)) throw error;
    }
    const answer = await this.#ask(false, undefined, urgent);
    if (!answer.granted || !this.#mayHavePlace || this.#released) return answer;
    [this.#oldToken, this.token, this.#mayHavePlace] = [this.token, successor(this.token), false];
    return this.acquire(handOff, true);
  }

  /**
   * @param {boolean} withQueue
   * @param {{channel: string, message: string} | undefined} handOff
   * @param {boolean} urgent
   * @returns {Promise<Grant | Refusal>}
   */
  async #ask(withQueue, handOff, urgent) {
    const { name, firstLease, fence, limit, timeout } = this.terms;
    /** @type {Keys} */
    const keys = [name];
    if (withQueue || fence) keys.push(withQueue ? this.#queueKey : name);
    if (fence) keys.push(companion(name, 'fence'));
    const takesPlace = withQueue && timeout > 0;
    const place = takesPlace ? [String(PLACE_TTL), handOff?.channel ?? '', handOff?.message ?? ''] : ['', '', ''];
    const args = [this.token, String(firstLease), String(limit ?? 'brief'), ...place, '1'];

    try {
      const { reply, sentAt } = await this.#send(scripts.acquire, keys, urgent, () => {
        this.#acquireInFlight = true;
        return args;
      });
      // The brief reply, a bare 1, stands for a new hold with no fence.
      if (reply === 1 || reply[0] === 1) {
        this.#mayHaveHold = true;
        return { granted: true, sentAt, fence: fence ? reply[1] : undefined, had: reply !== 1 && reply[2] === 1 };
      }
      const [, holder, left, queued, watch, unfinished, bytesRead, foundLimit] = reply;
      this.#mayHavePlace ||= queued === 1;
      return {
        granted: false, holder, remaining: timeLeft(left), queued: queued === 1, watch: watch !== 0, bytesRead,
        unfinished: unfinished === 1 || (holder.length === 0 && left === 0),
        limit: foundLimit < 0 ? undefined : foundLimit,
      };
    } catch (error) {
      if (error instanceof Fault && error.mayHaveRun) {
        this.#mayHaveHold = true;
        this.#mayHavePlace ||= takesPlace;
      }
      throw error;
    } finally {
      this.#acquireInFlight = false;
    }
  }

  /**
   * Moves a hold from the old token to the present one, or returns nothing if the hold is gone.
   *
   * A grant without the queue leaves the token's place there. If a hold with that token were
   * revoked, a hand-off could give it back, and the holder would never learn of the gap.
   * @returns {Promise<Grant | undefined>}
   */
  async #move() {
    const { name, firstLease, fence } = this.terms;
    /** @type {Keys} */
    const keys = fence ? [name, companion(name, 'fence')] : [name];
    const args = [this.token, String(firstLease), this.#oldToken];
    const { reply, sentAt } = await this.#send(scripts.resume, keys, true, () => args);
    return reply[0] === 1 ? { granted: true, sentAt, fence: fence ? reply[1] : undefined, had: false } : undefined;
  }

  /**
   * Asks once for a longer lease. Returns the lease and when it was asked for, or nothing if the hold is gone.
   * @param {() => number} leaseFromNow
   * @param {() => boolean} wanted
   */
  async extend(leaseFromNow, wanted) {
    let lease = 0;
    const args = () => [this.token, String(lease = leaseFromNow())];
    const { reply, sentAt } = await this.#send(scripts.extend, [this.terms.name], true, args, wanted);
    return reply === 1 ? { lease, sentAt } : undefined;
  }

  /**
   * Sends any request except a release. sentAt is read just before the last write, whose reply is returned.
   * @param {import('./scripts').Script} script
   * @param {Keys} keys
   * @param {boolean} urgent
   * @param {() => string[]} args
   * @returns {Promise<{reply: any, sentAt: Moment}>}
   */
  async #send(script, keys, urgent, args, wanted = () => true) {
    const { token } = this;
    let sentAt = LONG_AGO;
    try {
      const reply = await this.#router.run({
        script, keys, urgent, pending: this.#pending,
        wanted: () => !this.#released && wanted(),
        args() {
          sentAt = Moment.now();
          return args();
        },
      });
      return { reply, sentAt };
    } catch (error) {
      if (error instanceof Fault && script === scripts.acquire) this.#undoIfLate(error, token);
      throw error;
    }
  }

  /**
   * Undoes an acquire that runs late. An acquire that is stuck on a silent connection may still run after its token was
   * released over another connection. If its reply does come, we release the token again.
   * @param {Fault} fault
   * @param {string} token
   */
  #undoIfLate({ lateReply }, token) {
    lateReply?.then(async () => {
      const inUse = token === this.token && !this.#released;
      if (!inUse) await withRetries('release', this.terms.name, wanted => this.#sendRelease(token, wanted));
    }).catch(() => {}); // The lease or the place then expires, and there is no caller left to tell.
  }

  /** Gives up the claim. Returns a promise for the release, or nothing if no hold or place can exist. */
  withdraw() {
    this.#released = true;
    return this.#mayHaveHold || this.#mayHavePlace || this.#acquireInFlight ? this.release() : undefined;
  }

  /**
   * Frees the lock or leaves the queue. Returns whether the token held the lock until then.
   *
   * An attempt whose reply was lost may have freed the lock, and then the next one answers 0.
   * That is no loss, but only if the attempt left while the lock could still be trusted.
   * @param {Moment} [deadline] of the hold, if there is one
   * @param {number} [keepUntil] when the minimum hold ends, if there is one
   */
  release(deadline, keepUntil) {
    this.#released = true;
    this.#keepUntil = keepUntil;
    let excused = false;
    return withRetries('release', this.terms.name, async wanted => {
      if (this.#oldToken) {
        // The old token goes first, or the lock would be handed off to its place. We ignore an error that is not
        // transient, because the next release gets the same error and reports it.
        await this.#sendRelease(this.#oldToken, wanted).catch(error => { if (error.transient) throw error; });
        this.#oldToken = '';
      }
      try {
        return await this.#sendRelease(this.token, wanted, deadline) || excused;
      } catch (error) {
        excused ||= error instanceof Fault && error.unanswered && error.leftInTime;
        throw error;
      }
    });
  }

  /**
   * Sends one release, and tells whether the token held the lock.
   * @param {string} token
   * @param {() => boolean} wanted
   * @param {Moment} [deadline]
   */
  async #sendRelease(token, wanted, deadline) {
    const { name, limit } = this.terms;
    let written = false;
    const args = () => {
      written = true;
      if (this.#keepUntil !== undefined && token === this.token) {
        return [token, String(Math.max(Math.ceil(this.#keepUntil - performance.now()), 0))];
      }
      // A share adds an empty argument, which skips the script's fast path. On a share, that path runs a command that
      // fails, and the server would count the error in its statistics.
      return limit === undefined ? [token] : [token, ''];
    };
    const run = (/** @type {Keys} */ keys) => this.#router.run({
      script: scripts.release, keys, args, urgent: true, deadline, after: this.#pending,
      // Once a release has been written, it must be sent again after a NOSCRIPT, however late that comes. The acquire
      // in front of it may just have been granted.
      wanted: () => written || wanted(),
    });
    try {
      return await run([name, this.#queueKey]) === 1;
    } catch (error) {
      if (!mayBeQueueRefusal(error)) throw error;
      return await run([name]) === 1;
    }
  }
}

exports.Claim = Claim;
