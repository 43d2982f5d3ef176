'use strict';

const { randomUUID } = require('node:crypto');
const { UnavailableError, quote } = require('./errors');
const { companion, replyCode, scripts } = require('./scripts');
const { Moment, sleepUntil, until } = require('./time');

const COMMAND_TIMEOUT = 3000;
const RESEND_PAUSE = 50;
const PLACE_TTL = 5000;
const QUEUE_REFUSALS = ['NOPERM', 'CROSSSLOT', 'TRYAGAIN'];
const PASSING_REFUSALS = ['BUSY', 'CLUSTERDOWN', 'LOADING', 'MASTERDOWN', 'TRYAGAIN'];
// How node-redis says that it waited for a reply in vain. Any other error may be a refusal, or be for a command
// that never left. If these words change, a good release is reported as a loss, which is the safe mistake.
const NO_REPLY = /^(Socket closed unexpectedly|Socket timeout|read E[A-Z]+|Command timed out .* waiting for a reply)/;

/**
 * @typedef {{granted: true, sentAt: InstanceType<typeof Moment>, fence: number | undefined}} Grant
 * @typedef {{granted: false, holder: Buffer, remaining: number, queued: boolean}} Refusal
 */

/** @param {string} label */
function newToken(label) {
  // Past its version digit, a version 4 UUID has the random and variant bits that version 7 needs.
  const time = Date.now().toString(16).padStart(12, '0');
  const uuid = `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
  return label ? `${uuid} ${label}` : uuid;
}

/**
 * Returns a new token with the same time and label.
 * @param {string} token
 */
function successor(token) {
  return token.slice(0, 15) + randomUUID().slice(15) + token.slice(36);
}

/** One caller's dealings with Redis. It sends every request for its token, so none can follow the release. */
class Claim {
  #connection;
  #queueUsable = true;
  #mayHavePlace = false;
  // See #move. #moving stays set until the server has answered, so the next acquire repeats it.
  #oldToken = '';
  #moving = false;
  #released = false;

  /**
   * @param {import('./scripts').Connection} connection
   * @param {import('./terms').Terms} terms
   */
  constructor(connection, terms) {
    this.#connection = connection;
    this.terms = terms;
    this.token = newToken(terms.label);
    this.subject = `lock ${quote(terms.name)}`;
  }

  /**
   * Asks once. A waiter also takes or refreshes its place.
   * @param {string} [channel] where a hand-off is to publish the token
   * @returns {Promise<Grant | Refusal>}
   */
  async acquire(channel) {
    if (this.#moving) return await this.#move() ?? this.#askAgain();
    const { name, ttl, fence, timeout } = this.terms;
    const withQueue = this.#queueUsable;
    const keys = [name, withQueue ? companion(name, 'queue') : name];
    if (fence) keys.push(companion(name, 'fence'));
    const args = [this.token, String(ttl)];
    const placedBefore = this.#mayHavePlace;
    if (withQueue && timeout > 0) {
      args.push('', String(PLACE_TTL), ...(channel ? [channel, this.token] : []));
      this.#mayHavePlace = true;
    }

    const sentAt = Moment.now();
    let reply;
    try {
      reply = /** @type {[1, number?] | [0, Buffer, number, number]} */ (
        await scripts.acquire.run(this.#connection, keys, args, () => !this.#released));
    } catch (error) {
      if (!withQueue || !QUEUE_REFUSALS.includes(replyCode(error))) throw error;
      [this.#queueUsable, this.#mayHavePlace] = [false, placedBefore];
      return this.#askAgain();
    }
    if (reply[0] === 0) {
      const [, holder, left, queued] = reply;
      return { granted: false, holder, remaining: left < 0 ? Infinity : left, queued: queued === 1 };
    }
    if (withQueue || !this.#mayHavePlace) return { granted: true, sentAt, fence: fence ? reply[1] : undefined };
    [this.#mayHavePlace, this.#moving] = [false, true];
    return this.#askAgain();
  }

  /** A reply can come after the caller has given up, and nothing may follow its release. */
  #askAgain() {
    if (this.#released) throw this.unavailable('acquire', undefined);
    return this.acquire();
  }

  /**
   * Moves a hold to a new token, or returns nothing if the hold is gone.
   *
   * A grant without the queue leaves the token's place there. If a hold with that token were
   * revoked, a hand-off could give it back, and the holder would never learn of the gap.
   * @returns {Promise<Grant | undefined>}
   */
  async #move() {
    if (!this.#oldToken) [this.#oldToken, this.token] = [this.token, successor(this.token)];
    const { name, ttl, fence } = this.terms;
    const keys = fence ? [name, companion(name, 'fence')] : [name];
    const args = [this.token, String(ttl), this.#oldToken];
    const sentAt = Moment.now();
    const reply = /** @type {[number, number?]} */ (
      await scripts.resume.run(this.#connection, keys, args, () => !this.#released));
    this.#moving = false;
    return reply[0] === 1 ? { granted: true, sentAt, fence: fence ? reply[1] : undefined } : undefined;
  }

  /**
   * Asks once, and tells whether the token still holds.
   * @param {number} ttl
   */
  async extend(ttl) {
    const args = [this.token, String(ttl)];
    return await scripts.extend.run(this.#connection, [this.terms.name], args, () => !this.#released) === 1;
  }

  /**
   * Frees the lock or leaves the queue. Returns whether the token held the lock until then.
   *
   * An attempt whose reply was lost may have freed the lock, and then the next one answers 0.
   * That is no loss, but only if the attempt left while the lock could still be trusted.
   * @param {InstanceType<typeof Moment>} [deadline] of the hold, if there is one
   */
  async release(deadline) {
    this.#released = true;
    if (this.#oldToken) {
      // Its place would be handed the lock. The reply says nothing of the hold, so nobody waits for it.
      this.#sendRelease(this.#connection, this.#oldToken).catch(error => {
        process.emitWarning(`${this.subject}: an old token is left to expire: ${error}`, 'LualockWarning');
      });
    }
    let excused = false;
    /** @type {import('./scripts').Connection['sendCommand']} */
    const sendCommand = (args, options) => {
      let sentInTime = false;
      const pending = this.#connection.sendCommand(args, options);
      // node-redis does not write at once, but it has written by the time that this callback runs. If it
      // is not connected, it keeps the command for later, and we cannot know whether or when that leaves.
      setImmediate(() => {
        sentInTime = this.#connection.isReady !== false && deadline !== undefined && deadline.remaining() > 0;
      });
      return pending.catch(error => {
        excused ||= sentInTime && NO_REPLY.test(error.message);
        throw error;
      });
    };
    const reply = await this.insist('release', () => this.#sendRelease({ sendCommand }, this.token));
    return reply === 1 || excused;
  }

  /**
   * @param {Pick<import('./scripts').Connection, 'sendCommand'>} connection
   * @param {string} token
   */
  #sendRelease(connection, token) {
    const { name } = this.terms;
    return scripts.release.run(connection, [name, companion(name, 'queue')], [token]).catch(error => {
      if (!QUEUE_REFUSALS.includes(replyCode(error))) throw error;
      return scripts.release.run(connection, [name], [token]);
    });
  }

  /**
   * Repeats a request through passing faults, for one command timeout or until the signal aborts.
   * @template T
   * @param {string} verb
   * @param {() => Promise<T>} request
   * @param {AbortSignal} [signal]
   */
  async insist(verb, request, signal) {
    const giveUpAt = performance.now() + COMMAND_TIMEOUT;
    let cause;
    do {
      try {
        const reply = await until(request(), giveUpAt, signal);
        if (reply !== undefined) return reply;
      } catch (error) {
        if (!this.mayPass(error)) throw error;
        cause = error;
        await sleepUntil(performance.now() + RESEND_PAUSE, signal);
      }
    } while (performance.now() < giveUpAt && !signal?.aborted);
    throw this.unavailable(verb, cause);
  }

  /**
   * Tells whether sending the request again could help.
   * @param {unknown} error
   */
  mayPass(error) {
    const code = replyCode(error);
    return code ? PASSING_REFUSALS.includes(code) : this.#connection.isOpen;
  }

  /**
   * @param {string} verb
   * @param {unknown} cause
   */
  unavailable(verb, cause) {
    return new UnavailableError(`cannot ${verb} ${this.subject}: Redis did not answer in time`, { cause });
  }
}

module.exports = { COMMAND_TIMEOUT, RESEND_PAUSE, Claim };
