'use strict';

const { RESEND_PAUSE } = require('./claim');
const { LostError } = require('./errors');
const { checkTtl } = require('./terms');
const { Moment, at, sleepUntil, until } = require('./time');

/** @typedef {InstanceType<typeof import('./claim').Claim>} Claim */

/**
 * A lease counts from its request, and its last tenth is a margin for drifting clocks and late timers.
 * @param {InstanceType<typeof Moment>} sentAt
 * @param {number} ttl
 */
const trustedUntil = (sentAt, ttl) => sentAt.plus(ttl - ttl / 10);

/**
 * Runs the check whenever someone asks the signal whether it has aborted. After the process was stopped or
 * the event loop was blocked, the caller runs before the overdue timer does, and may have kept the signal.
 * @param {AbortSignal} signal
 * @param {() => void} check
 */
function checkOnRead(signal, check) {
  for (const property of ['aborted', 'reason', 'throwIfAborted']) {
    Object.defineProperty(signal, property, {
      configurable: true,
      get() {
        check();
        return Reflect.get(AbortSignal.prototype, property, signal);
      },
    });
  }
}

/** A hold. It owns its deadline, and ends once: by loss or by release. */
class Lock {
  #claim;
  #ended = new AbortController();
  // The checks need a flag of their own, because reading the signal runs them again.
  #hasEnded = false;
  #deadline;
  #cancelTimer = () => {};
  /** @type {unknown} */
  #renewalFault;
  /** @type {Promise<void> | undefined} */
  #release;

  /**
   * @param {Claim} claim
   * @param {import('./claim').Grant} grant
   * @param {boolean} renews
   */
  constructor(claim, grant, renews) {
    this.#claim = claim;
    this.token = claim.token;
    this.fence = grant.fence;
    this.#deadline = trustedUntil(grant.sentAt, claim.terms.ttl);
    this.#watchDeadline();
    checkOnRead(this.#ended.signal, () => this.#checkDeadline());
    if (renews) this.#keepRenewing(grant.sentAt);
  }

  get signal() {
    // Whoever gets the signal may only listen to it, or read it in a way that checkOnRead cannot see.
    this.#checkDeadline();
    return this.#ended.signal;
  }

  async extend(ttl = this.#claim.terms.ttl) {
    const lease = checkTtl(ttl);
    try {
      await this.#claim.insist('extend', () => this.#extendOnce(lease), this.signal);
    } catch (error) {
      if (!this.signal.aborted) throw error;
    }
    if (this.signal.aborted) throw this.#loss() ?? new LostError(`${this.#claim.subject} has been released`);
  }

  release() {
    if (!this.#release) {
      this.#checkDeadline();
      this.#hasEnded = true;
      this.#cancelTimer();
      this.#release = this.#sendRelease(this.#loss());
      this.#ended.abort();
    }
    return this.#release;
  }

  /** @param {InstanceType<typeof LostError> | undefined} loss */
  async #sendRelease(loss) {
    // Even after a loss the key may be ours, and freeing it spares the next holder a wait.
    const wasHeld = await this.#claim.release(this.#deadline).catch(error => { throw loss ?? error; });
    if (loss) throw loss;
    if (!wasHeld) throw new LostError(`${this.#claim.subject} was lost: it was gone when it was released`);
  }

  /** @param {InstanceType<typeof Moment>} sentAt */
  async #keepRenewing(sentAt) {
    const { signal } = this.#ended;
    const { ttl } = this.#claim.terms;
    let due = sentAt.plus(ttl / 3);
    while (!signal.aborted) {
      await sleepUntil(due, signal);
      due = Moment.now().plus(ttl / 3);
      try {
        await until(this.#extendOnce(ttl), Infinity, signal);
        this.#renewalFault = undefined;
      } catch (error) {
        this.#renewalFault = error;
        due = Moment.now().plus(Math.min(due.remaining(), RESEND_PAUSE));
      }
    }
  }

  /**
   * Tells whether the hold goes on.
   * @param {number} ttl
   */
  async #extendOnce(ttl) {
    if (this.signal.aborted) return false;
    const sentAt = Moment.now();
    if (!await this.#claim.extend(ttl)) this.#lose('its key is gone or has another holder');
    if (this.signal.aborted) return false;
    this.#deadline = this.#deadline.orLater(trustedUntil(sentAt, ttl));
    this.#watchDeadline();
    return true;
  }

  #watchDeadline() {
    this.#cancelTimer();
    this.#cancelTimer = at(this.#deadline, () => this.#checkDeadline(), { keepsProcess: false });
  }

  #checkDeadline() {
    if (this.#deadline.remaining() <= 0) this.#lose('its lease ran out before Redis confirmed a longer one');
  }

  /** @param {string} why */
  #lose(why) {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#cancelTimer();
    this.#ended.abort(new LostError(`${this.#claim.subject} was lost: ${why}`, { cause: this.#renewalFault }));
  }

  #loss() {
    const { reason } = this.#ended.signal;
    return reason instanceof LostError ? reason : undefined;
  }
}

module.exports = { Lock, trustedUntil };
