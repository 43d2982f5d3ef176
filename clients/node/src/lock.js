'use strict';

const { RESEND_PAUSE } = require('./claim');
const { LostError } = require('./errors');
const { checkTtl } = require('./terms');
const { at, sleepUntil, until } = require('./time');

/** @typedef {InstanceType<typeof import('./claim').Claim>} Claim */

/**
 * A lease counts from its request, and its last tenth is a margin for drifting clocks and late timers.
 * @param {number} sentAt
 * @param {number} ttl
 */
const trustedUntil = (sentAt, ttl) => sentAt + ttl - ttl / 10;

/** A hold. It owns its deadline, and ends once: by loss or by release. */
class Lock {
  #claim;
  #ended = new AbortController();
  #deadline = 0;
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
    this.#trust(grant.sentAt, claim.terms.ttl);
    if (renews) this.#keepRenewing(grant.sentAt);
  }

  get signal() {
    // After the event loop was blocked, the caller runs before the overdue timer does.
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
      this.#cancelTimer();
      this.#release = this.#sendRelease(this.#loss());
      this.#ended.abort();
    }
    return this.#release;
  }

  /** @param {InstanceType<typeof LostError> | undefined} loss */
  async #sendRelease(loss) {
    // Even after a loss the key may be ours, and freeing it spares the next holder a wait.
    const wasHeld = await this.#claim.release().catch(error => { throw loss ?? error; });
    if (loss) throw loss;
    if (!wasHeld) throw new LostError(`${this.#claim.subject} was lost: it was gone when it was released`);
  }

  /** @param {number} sentAt */
  async #keepRenewing(sentAt) {
    const { signal } = this.#ended;
    const { ttl } = this.#claim.terms;
    let due = sentAt + ttl / 3;
    while (!signal.aborted) {
      await sleepUntil(due, signal);
      due = performance.now() + ttl / 3;
      try {
        await until(this.#extendOnce(ttl), Infinity, signal);
        this.#renewalFault = undefined;
      } catch (error) {
        this.#renewalFault = error;
        due = Math.min(due, performance.now() + RESEND_PAUSE);
      }
    }
  }

  /**
   * Tells whether the hold goes on.
   * @param {number} ttl
   */
  async #extendOnce(ttl) {
    if (this.signal.aborted) return false;
    const sentAt = performance.now();
    if (!await this.#claim.extend(ttl)) this.#lose('its key is gone or has another holder');
    if (this.signal.aborted) return false;
    this.#trust(sentAt, ttl);
    return true;
  }

  /**
   * @param {number} sentAt
   * @param {number} ttl
   */
  #trust(sentAt, ttl) {
    this.#deadline = Math.max(this.#deadline, trustedUntil(sentAt, ttl));
    this.#cancelTimer();
    this.#cancelTimer = at(this.#deadline, () => this.#checkDeadline(), { keepsProcess: false });
  }

  #checkDeadline() {
    if (performance.now() >= this.#deadline) this.#lose('its lease ran out before Redis confirmed a longer one');
  }

  /** @param {string} why */
  #lose(why) {
    if (this.#ended.signal.aborted) return;
    this.#cancelTimer();
    this.#ended.abort(new LostError(`${this.#claim.subject} was lost: ${why}`, { cause: this.#renewalFault }));
  }

  #loss() {
    const { reason } = this.#ended.signal;
    return reason instanceof LostError ? reason : undefined;
  }
}

module.exports = { Lock, trustedUntil };
