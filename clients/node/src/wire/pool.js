'use strict';

const { Link } = require('./link');

// For this long after a dial has failed, requests get its fault and cause no new dial.
const REDIAL_PAUSE = 40;

/** Keeps one link to each server that is in use. */
class Pool {
  /** @type {Map<string, Link>} */
  #links = new Map();

  /** @param {() => boolean} clientIsClosed */
  constructor(clientIsClosed) {
    this.clientIsClosed = clientIsClosed;
  }

  /**
   * Returns the link to the address, and dials if there is none.
   * @param {import('./types').Address} address
   */
  link(address) {
    const known = this.#links.get(address.id);
    if (known && !isSpent(known)) return known;
    for (const [id, link] of this.#links) if (isSpent(link)) this.#links.delete(id);
    const link = new Link(address, this.clientIsClosed);
    this.#links.set(address.id, link);
    return link;
  }

  /** @param {import('./types').Address} address */
  find(address) {
    return this.#links.get(address.id);
  }

  /**
   * Sends a command that has nothing to do with one lock.
   * @param {import('./types').Address} address
   * @param {string[]} command
   */
  async ask(address, command) {
    return this.link(address).send({ encode: () => command, urgent: true });
  }
}

/** @param {Link} link */
const isSpent = link => link.fault !== undefined && performance.now() - link.failedAt > REDIAL_PAUSE;

exports.Pool = Pool;
