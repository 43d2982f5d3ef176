'use strict';

const { LostError, warn } = require('./errors');
const { withRetries } = require('./retry');
const { checkTtl, demand } = require('./terms');
const { Moment, at } = require('./time');
const { Fault } = require('./wire/faults');

const MAX_RENEWAL_PAUSE = 100;

/**
 * Returns the deadline of a lease. A lease counts from its request, and ends with a safety margin of a tenth of the
 * TTL, which allows for drifting clocks and late timers.
 * @param {Moment} sentAt
 * @param {number} ttl
 * @param {number} [lease] if the maximum hold has made it shorter than the TTL
 */
const trustedUntil = (sentAt, ttl, lease = ttl) => sentAt.plus(lease - ttl / 10);

/**
 * Runs the check whenever someone asks the signal whether it has aborted. After the process was stopped or the event
 * loop was blocked, the holder's code runs before the overdue timer does. It may have kept the signal in a variable, so
 * a check in the `signal` getter is not enough.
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
  #deadline;
  /** @type {Moment | undefined} when the maximum hold is reached */
  #holdEnd;
  /** @type {number | undefined} when the minimum hold is over */
  #keepUntil;
  #renews;
  /** @type {Moment | undefined} unset while a renewal is in flight */
  #renewalDue;
  /** @type {unknown} */
  #renewalFault;
  #cancelTimer = () => {};
  #hasEnded = false;
  /** @type {LostError | undefined} */
  #loss;
  /** @type {AbortController | undefined} made on first use, as it costs more than all the rest of a hold */
  #controller;
  /** @type {Promise<void> | undefined} */
  #release;

  static {
    // `await using` reads this property once, at the start of its block. So the getter starts the renewals.
    const { asyncDispose } = /** @type {{asyncDispose?: symbol}} */ (Symbol);
    if (asyncDispose) {
      Object.defineProperty(this.prototype, asyncDispose, {
        configurable: true,
        /** @this {Lock} */
        get() {
          if (#renews in this && !this.#renews) {
            this.#renews = true;
            this.#schedule();
          }
          return () => leaveScope(this, undefined);
        },
      });
    }
  }

  /**
   * @param {import('./claim').Claim} claim
   * @param {import('./claim').Grant} grant
   * @param {boolean} renews
   */
  constructor(claim, { sentAt, fence }, renews) {
    const { ttl, firstLease, minHold, maxHold } = claim.terms;
    this.#claim = claim;
    this.token = claim.token;
    this.fence = fence;
    this.#deadline = trustedUntil(sentAt, firstLease);
    // The server granted the lock at some time between the request and now. The maximum counts from the earliest such
    // time and the minimum from the latest, so that both promises are kept.
    if (maxHold < Infinity) this.#holdEnd = sentAt.plus(maxHold);
    if (minHold > 0) this.#keepUntil = performance.now() + minHold;
    this.#renews = renews;
    this.#renewalDue = sentAt.plus(ttl / 3);
    this.#schedule();
  }

  /**
   * Throws if the hold is lost, without the cost of making a signal. It is static so that users do not see it.
   * @param {Lock} lock
   */
  static throwIfLost(lock) {
    if (!lock.#isHeld()) throw lock.#loss;
  }

  get signal() {
    // Check now, because the caller may only listen to the signal, or read it in a way that checkOnRead cannot see.
    this.#isHeld();
    if (!this.#controller) {
      this.#controller = new AbortController();
      checkOnRead(this.#controller.signal, () => this.#isHeld());
      if (this.#hasEnded) this.#controller.abort(this.#loss);
    }
    return this.#controller.signal;
  }

  /** @param {number} [ttl] */
  async extend(ttl) {
    const { name, ttl: ownTtl } = this.#claim.terms;
    const lease = ttl === undefined ? ownTtl : checkTtl(ttl);
    if (this.#isHeld()) {
      const left = this.#holdEnd?.remaining() ?? Infinity;
      demand(ttl === undefined || ttl <= left, `ttl must be at most the ${Math.floor(left)} ms left of maxHold`, ttl);
      try {
        await withRetries('extend', name, wanted => this.#extendOnce(lease, wanted), this.signal);
      } catch (error) {
        if (this.#isHeld()) throw error;
      }
    }
    if (!this.#isHeld()) throw this.#loss ?? new LostError(`${this.#claim.subject} has been released`);
  }

  release() {
    if (!this.#release) {
      this.#isHeld();
      this.#release = this.#sendRelease();
      this.#end(undefined);
    }
    return this.#release;
  }

  async #sendRelease() {
    const loss = this.#loss;
    let wasHeld;
    try {
      // Even after a loss the key may be ours, and freeing it spares the next holder a wait.
      wasHeld = await this.#claim.release(this.#deadline, this.#keepUntil);
    } catch (error) {
      throw loss ?? error;
    }
    if (loss) throw loss;
    if (!wasHeld) throw new LostError(`${this.#claim.subject} was lost: it was gone when it was released`);
  }

  /**
   * Sets the hold's one timer, for the next renewal or the deadline, whichever is first. Only a hold that renews keeps
   * the process alive.
   */
  #schedule() {
    this.#cancelTimer();
    if (this.#hasEnded) return;
    const due = this.#renews ? this.#renewalDue : undefined;
    const now = Moment.now();
    const next = due && due.remaining(now) < this.#deadline.remaining(now) ? due : this.#deadline;
    this.#cancelTimer = at(next, () => {
      if (this.#isHeld() && next === due) this.#renew();
      this.#schedule();
    }, { keepsProcess: this.#renews });
  }

  async #renew() {
    const { ttl } = this.#claim.terms;
    const due = Moment.now().plus(ttl / 3);
    this.#renewalDue = undefined;
    try {
      await this.#extendOnce(ttl, () => true);
      [this.#renewalFault, this.#renewalDue] = [undefined, due];
    } catch (error) {
      this.#renewalFault = error instanceof Fault ? error.cause : error;
      this.#renewalDue = Moment.now().plus(Math.min(ttl / 10, MAX_RENEWAL_PAUSE));
    }
    this.#schedule();
  }

  /**
   * Asks once for a longer lease, and tells whether the hold goes on.
   * @param {number} ttl
   * @param {() => boolean} wanted
   */
  async #extendOnce(ttl, wanted) {
    const leaseFromNow = () => Math.max(Math.min(ttl, Math.floor(this.#holdEnd?.remaining() ?? ttl)), 1);
    const extension = await this.#claim.extend(leaseFromNow, () => wanted() && this.#deadline.remaining() > 0);
    // Loss is final: the holder may have been told, so a late success is ignored.
    if (!this.#isHeld()) return false;
    if (!extension) {
      this.#lose('its key is gone or has another holder');
      return false;
    }
    this.#deadline = this.#deadline.orLater(trustedUntil(extension.sentAt, ttl, extension.lease));
    this.#schedule();
    return true;
  }

  /** Reads the clocks, and ends the hold if its deadline has passed. */
  #isHeld() {
    if (!this.#hasEnded && this.#deadline.remaining() <= 0) {
      const atMaximum = this.#holdEnd && this.#holdEnd.remaining() <= this.#claim.terms.firstLease / 10 + 1;
      this.#lose(atMaximum ? 'it reached its maximum hold' : 'its lease ran out before Redis confirmed a longer one');
    }
    return !this.#hasEnded;
  }

  /** @param {string} why */
  #lose(why) {
    this.#end(new LostError(`${this.#claim.subject} was lost: ${why}`, { cause: this.#renewalFault }));
  }

  /** @param {LostError | undefined} loss */
  #end(loss) {
    if (this.#hasEnded) return;
    [this.#hasEnded, this.#loss] = [true, loss];
    this.#cancelTimer();
    this.#controller?.abort(loss);
  }
}

/**
 * Releases the lock at the end of withLock or `await using`. Only a loss is thrown. Any other failure is a warning,
 * because work that was done under the lock must not look failed.
 * @param {Lock} lock
 * @param {unknown} thrown by the work
 */
async function leaveScope(lock, thrown) {
  try {
    await lock.release();
  } catch (error) {
    if (!(error instanceof LostError)) warn(`a lock is left to expire: ${error}`);
    else if (thrown === undefined || thrown === error) throw error;
    else throw new LostError(error.message, { cause: thrown });
  }
}

exports.Lock = Lock;
exports.leaveScope = leaveScope;
exports.trustedUntil = trustedUntil;
