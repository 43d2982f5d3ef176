'use strict';

const { randomUUID } = require('node:crypto');

const LINGER = 1000;
const REDIAL_PAUSE = 5000;

/**
 * Wakes a Locker's waiters. It owns one duplicate of the user's connection, which is open only while
 * someone waits and for a moment after. Its faults go unreported: waiters poll while it has no channel.
 */
class Subscriber {
  #connection;
  /** @type {Map<string, () => void>} */
  #waiters = new Map();
  /** @type {(() => void) | undefined} */
  #hangUp;
  /** @type {NodeJS.Timeout | undefined} */
  #lingering;
  #redialAt = 0;
  /** @type {string | undefined} set while subscribed */
  channel;

  /** @param {import('./scripts').Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /**
   * Resolves when the waiter should ask again. Call it before asking, since a message can overtake the reply.
   * @param {string} token
   * @returns {Promise<void>}
   */
  nextHint(token) {
    clearTimeout(this.#lingering);
    return new Promise(resolve => this.#waiters.set(token, resolve));
  }

  /** @param {string} token */
  forget(token) {
    if (this.#waiters.delete(token) && this.#waiters.size === 0 && this.#hangUp) {
      this.#lingering = setTimeout(this.#hangUp, LINGER).unref();
    }
  }

  /** Starts to subscribe, unless that is done, under way or has just failed. */
  open() {
    if (this.#hangUp || performance.now() < this.#redialAt) return;
    const channel = `lualock:${randomUUID()}`;
    // Some versions fail their own periodic PING while subscribed.
    const duplicate = this.#connection.duplicate({ pingInterval: 0 });
    const disconnect = async () => { await duplicate.disconnect(); };
    const fail = () => {
      // This also stops node-redis from dialling again by itself.
      disconnect().catch(() => {});
      if (this.#hangUp !== hangUp) return;
      this.#redialAt = performance.now() + REDIAL_PAUSE;
      hangUp();
    };
    const hangUp = () => {
      // A disconnect during the dial would leave the new socket open.
      connected.then(disconnect).catch(() => {});
      if (this.#hangUp !== hangUp) return;
      this.#hangUp = undefined;
      this.#announce(undefined);
    };

    this.#hangUp = hangUp;
    duplicate.on('error', fail);
    duplicate.unref();
    const connected = duplicate.connect();
    connected.then(async () => {
      await duplicate.subscribe(channel, token => this.#waiters.get(token)?.());
      if (this.#hangUp === hangUp) this.#announce(channel);
    }).catch(fail);
  }

  /** @param {string | undefined} channel */
  #announce(channel) {
    this.channel = channel;
    for (const wake of this.#waiters.values()) wake();
  }
}

module.exports = { Subscriber };
