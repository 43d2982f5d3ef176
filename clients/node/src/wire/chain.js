'use strict';

/**
 * @template T
 * @typedef {{value: T, previous: Node<T> | undefined, next: Node<T> | undefined, isListed: boolean}} Node
 */

/**
 * A doubly linked list, for values that come and go at a high rate.
 *
 * A Set or a Map would keep the values from being collected while they are young, which is cheap. V8 replaces its table
 * after some deletions, and the old table still points to the values until the next full collection.
 * @template T
 */
class Chain {
  /** @type {Node<T> | undefined} */
  #last;
  size = 0;

  /**
   * Returns the node by which to delete the value.
   * @param {T} value
   */
  add(value) {
    /** @type {Node<T>} */
    const node = { value, previous: this.#last, next: undefined, isListed: true };
    if (this.#last) this.#last.next = node;
    this.#last = node;
    this.size++;
    return node;
  }

  /**
   * Tells whether the node was still in the list.
   * @param {Node<T>} node
   */
  delete(node) {
    if (!node.isListed) return false;
    const { previous, next } = node;
    if (previous) previous.next = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    node.previous = node.next = undefined;
    node.isListed = false;
    this.size--;
    return true;
  }

  clear() {
    while (this.#last) this.delete(this.#last);
  }

  /** Returns the values in the order in which they were added. */
  values() {
    const values = [];
    for (let node = this.#last; node; node = node.previous) values.push(node.value);
    return values.reverse();
  }
}

exports.Chain = Chain;
