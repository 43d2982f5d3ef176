'use strict';

const { Claim } = require('./claim');
const { driverFor } = require('./drivers');
const { warn } = require('./errors');
const { inspect } = require('./inspect');
const { Lines } = require('./line');
const { Lock, leaveScope } = require('./lock');
const { Subscriber } = require('./subscriber');
const { checkName, checkTerms, demand } = require('./terms');
const { Wait } = require('./wait');
const { Router } = require('./wire/router');

/** @typedef {import('../lualock').WaitOptions} WaitOptions */

/** @type {WeakMap<object, ReturnType<typeof attach>>} what all the Lockers of one client share */
const attached = new WeakMap();

/** @param {object} client */
function attach(client) {
  const driver = driverFor(client);
  if (driver.hasKeyPrefix) warn("locks bypass the client's keyPrefix: a lock's name is its key, as it stands");
  const router = new Router(driver);
  return { router, subscriber: new Subscriber(router.topology), lines: new Lines() };
}

// The methods are documented in lualock.d.ts.
class Locker {
  #shared;

  /** @param {object} client */
  constructor(client) {
    this.#shared = attached.get(client) ?? attach(client);
    attached.set(client, this.#shared);
  }

  /**
   * @param {string | Uint8Array} name
   * @param {WaitOptions} options
   */
  async tryAcquire(name, options = {}) {
    const terms = checkTerms(name, options);
    demand(!options.timeout, 'tryAcquire never waits, so it takes no timeout', options.timeout);
    return this.#take({ ...terms, timeout: 0 }, false);
  }

  /**
   * @param {string | Uint8Array} name
   * @param {WaitOptions} options
   */
  async acquire(name, options = {}) {
    return this.#take(checkTerms(name, options), false);
  }

  /**
   * @template T
   * @param {string | Uint8Array} name
   * @param {(lock: import('../lualock').Lock) => T | PromiseLike<T>} work
   * @param {WaitOptions} options
   * @returns {Promise<T>}
   */
  async withLock(name, work, options = {}) {
    demand(typeof work === 'function', 'the work must be a function', work);
    const lock = await this.#take(checkTerms(name, options), true);
    let thrown;
    try {
      // Grants that arrive together are accepted together. The work of an earlier one may since have blocked the event
      // loop past this hold's deadline.
      Lock.throwIfLost(lock);
      return await work(lock);
    } catch (error) {
      thrown = error;
      throw error;
    } finally {
      await leaveScope(lock, thrown);
    }
  }

  /** @param {string | Uint8Array} name */
  async inspect(name) {
    return inspect(this.#shared.router, checkName(name));
  }

  /**
   * @param {import('./terms').Terms} terms
   * @param {boolean} renews
   */
  async #take(terms, renews) {
    const { router, subscriber, lines } = this.#shared;
    const claim = new Claim(router, terms);
    const lock = new Lock(claim, await new Wait(claim, subscriber).run(lines), renews);
    // The type checker cannot see the property that Lock defines for `await using`.
    return /** @type {Lock & import('../lualock').Lock} */ (lock);
  }
}

exports.Locker = Locker;
