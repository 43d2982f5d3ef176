'use strict';

// Each place costs the server one command a second. With no limit, those commands would delay the hand-offs.
const MAX_PLACES = 1024;

/** One client's waiters for one name. Those at the front ask the server, and the others wait here, in order. */
class Line {
  /** @type {Set<object>} */
  #asking = new Set();
  /** @type {Map<object, () => void>} */
  #behind = new Map();
  /** @type {import('./wait').Obstacle | undefined} the latest refusal or fault that a waiter at the front has met */
  lastObstacle;

  get asking() {
    return this.#asking.size;
  }

  /**
   * Returns a promise for the waiter's turn to ask, or nothing if it may ask now.
   * @param {object} waiter
   * @returns {Promise<true> | undefined}
   */
  join(waiter) {
    if (this.#asking.size >= MAX_PLACES) return new Promise(resolve => this.#behind.set(waiter, () => resolve(true)));
    this.#asking.add(waiter);
    return undefined;
  }

  /** @param {object} waiter */
  leave(waiter) {
    this.#behind.delete(waiter);
    if (!this.#asking.delete(waiter)) return;
    const [first] = this.#behind;
    if (!first) return;
    const [next, letIn] = first;
    this.#behind.delete(next);
    this.#asking.add(next);
    letIn();
  }
}

/** The lines of one client. A line exists while somebody is in it. */
class Lines {
  /** @type {Map<string, Line>} */
  #byName = new Map();

  /**
   * @param {import('./wire/types').Key} name
   * @param {object} waiter
   */
  join(name, waiter) {
    const key = name.toString('latin1');
    const line = this.#byName.get(key) ?? new Line();
    this.#byName.set(key, line);
    const leave = () => {
      line.leave(waiter);
      if (line.asking === 0) this.#byName.delete(key);
    };
    return { line, turn: line.join(waiter), leave };
  }
}

exports.Line = Line;
exports.Lines = Lines;
