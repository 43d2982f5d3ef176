'use strict';

const { randomUUID } = require('node:crypto');
const { warn } = require('./errors');
const { Fault } = require('./wire/faults');

const SUBSCRIBE_TIMEOUT = 3000;
const LINGER = 1000;
const MIN_REDIAL_PAUSE = 100;
const MAX_REDIAL_PAUSE = 5000;
// A waiter can learn of a hand-off from a reply, before the message arrives. If no message has come this much later, we
// conclude that messages do not reach us.
const MESSAGE_GRACE = 500;

/**
 * @typedef {object} Subscription
 * @property {import('./wire/types').Address} address
 * @property {import('./wire/types').OwnSession} session
 * @property {NodeJS.Timeout} timeout
 * @property {number} startedAt
 * @property {boolean} confirmed
 */

/**
 * A client's inbox: the subscription whose hand-off messages wake its waiters. It owns one connection, which is open
 * only while someone waits and for a moment after. If it fails, no wait fails: the waiters poll instead.
 */
class Subscriber {
  #topology;
  #channel = `lualock:${randomUUID()}`;
  /** @type {Map<string, (handedOff: boolean) => void>} */
  #waiters = new Map();
  /** @type {Subscription | undefined} */
  #subscription;
  /** @type {NodeJS.Timeout | undefined} */
  #lingering;
  #failures = 0;
  #redialAt = 0;
  /** When a waiter first found a hand-off that had no message. Any message resets it. */
  #missedAt = Infinity;
  /** @type {Set<string>} */
  #warned = new Set();

  /** @param {import('./wire/types').Topology} topology */
  constructor(topology) {
    this.#topology = topology;
  }

  /** The channel, while it is subscribed to. */
  get channel() {
    return this.#subscription?.confirmed ? this.#channel : undefined;
  }

  get waiters() {
    return this.#waiters.size;
  }

  /**
   * Resolves when the waiter should ask again: with true if its message came, and with false if the subscription has
   * begun or ended. Call it in the same tick as the request, since a message can overtake the reply.
   * @param {string} message
   * @returns {Promise<boolean>}
   */
  nextHint(message) {
    return new Promise(resolve => this.#waiters.set(message, resolve));
  }

  /** @param {string} message */
  forget(message) {
    if (!this.#waiters.delete(message) || this.#waiters.size > 0 || !this.#subscription) return;
    this.#lingering ??= setTimeout(() => this.#waiters.size === 0 && this.#hangUp(), LINGER).unref();
    this.#lingering.refresh();
  }

  /**
   * Subscribes if there is need. Returns whether messages can be expected.
   * @param {import('./wire/types').Key} name of a lock that somebody has a place for
   */
  listen(name) {
    const now = performance.now();
    const missesMessages = now - this.#missedAt > MESSAGE_GRACE;
    if (missesMessages) {
      this.warnOnce('hand-off messages do not arrive, so waiters poll: scripts may be denied PUBLISH');
    }
    if (this.#subscription) {
      const { address, startedAt } = this.#subscription;
      // A missed message is the only sign of a connection that has gone silent.
      const suspect = missesMessages && now - startedAt > MAX_REDIAL_PAUSE;
      if (suspect || this.#topology.includes?.(address) === false) this.#hangUp();
    }
    if (!this.#subscription && now >= this.#redialAt) this.#subscribe(this.#topology.routeSubscription(name));
    return this.channel !== undefined && !missesMessages;
  }

  /** Records that a waiter found the lock handed off to it, though no message had come. */
  missed() {
    this.#missedAt = Math.min(this.#missedAt, performance.now());
  }

  /**
   * @param {string} message
   * @param {string} [detail]
   */
  warnOnce(message, detail = '') {
    if (!this.#warned.has(message)) warn(message + detail);
    this.#warned.add(message);
  }

  /** @param {import('./wire/types').Address<import('./wire/types').OwnSession>} address */
  #subscribe(address) {
    /** @param {Error} cause */
    const fail = cause => this.#subscription === subscription && this.#failed(cause);
    const session = address.open(fail);
    const timeout = setTimeout(() => fail(new Error('the server did not answer')), SUBSCRIBE_TIMEOUT).unref();
    const subscription = { address, session, timeout, startedAt: performance.now(), confirmed: false };
    this.#subscription = subscription;
    /** @param {string} message */
    const hear = message => {
      this.#missedAt = Infinity;
      this.#waiters.get(message)?.(true);
    };
    session.ready.then(() => session.subscribe(this.#channel, hear)).then(() => {
      if (this.#subscription !== subscription) return;
      clearTimeout(timeout);
      [subscription.confirmed, this.#failures] = [true, 0];
      this.#wakeAll();
    }, fail);
  }

  /** @param {Error} cause */
  #failed(cause) {
    // We subscribe only after the server has answered a request. So several failures in a row do not mean an outage.
    // They mean that something, such as a proxy, closes the connection when we subscribe.
    const refused = !new Fault(cause).transient || ++this.#failures > 3;
    if (refused) this.warnOnce('cannot subscribe to hand-offs, so waiters poll', `: ${cause.message}`);
    this.#redialAt = performance.now() + (refused ? MAX_REDIAL_PAUSE : MIN_REDIAL_PAUSE * this.#failures);
    this.#hangUp();
  }

  #hangUp() {
    const subscription = this.#subscription;
    this.#subscription = undefined;
    clearTimeout(subscription?.timeout);
    subscription?.session.close();
    if (subscription?.confirmed) this.#wakeAll();
  }

  #wakeAll() {
    for (const wake of this.#waiters.values()) wake(false);
  }
}

exports.Subscriber = Subscriber;
