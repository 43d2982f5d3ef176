'use strict';

const { Claim } = require('./claim');
const { InvalidError, LostError } = require('./errors');
const { Lock } = require('./lock');
const { Subscriber } = require('./subscriber');
const { checkTerms, demand } = require('./terms');
const { waitForGrant } = require('./wait');

/** @typedef {import('../lualock').WaitOptions} WaitOptions */

// The methods are documented in lualock.d.ts.
class Locker {
  #connection;
  #subscriber;

  /** @param {import('./scripts').Connection} connection */
  constructor(connection) {
    // Pools, clusters and Sentinels have no SELECT, and do not keep a token's requests in order.
    const { select, sendCommand, duplicate, subscribe, options } = Object(connection);
    if (!select || !sendCommand || !duplicate || !subscribe || options?.legacyMode) {
      throw new InvalidError("the connection must come from node-redis's createClient, without legacyMode");
    }
    this.#connection = connection;
    this.#subscriber = new Subscriber(connection);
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
      return await work(lock);
    } catch (error) {
      thrown = error;
      throw error;
    } finally {
      await leaveScope(lock, thrown);
    }
  }

  /**
   * @param {import('./terms').Terms} terms
   * @param {boolean} renews
   */
  async #take(terms, renews) {
    const claim = new Claim(this.#connection, terms);
    return new Lock(claim, await waitForGrant(claim, this.#subscriber), renews);
  }
}

/**
 * Only a loss overrides the work's own outcome: work that was done under the lock must not look failed.
 * @param {InstanceType<typeof Lock>} lock
 * @param {unknown} thrown by the work
 */
async function leaveScope(lock, thrown) {
  try {
    await lock.release();
  } catch (error) {
    if (!(error instanceof LostError)) process.emitWarning(`a lock is left to expire: ${error}`, 'LualockWarning');
    else if (thrown === undefined || thrown === error) throw error;
    else throw new LostError(error.message, { cause: thrown });
  }
}

module.exports = { Locker };
