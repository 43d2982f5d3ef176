'use strict';

const { until } = require('../time');
const { Fault, noRoute } = require('./faults');
const { SLOTS, slotOf } = require('./slot');

// While the client is in use, it reads the slot map this often. After a fault it reads sooner, but never more often
// than the second interval.
const REFRESH_INTERVAL = 5000;
const MIN_REFRESH_INTERVAL = 100;
// How long one node may stay silent before we ask the next one too.
const NEXT_NODE_AFTER = 200;

/**
 * @typedef {import('./types').Address} Address
 * @typedef {import('./types').HostAddress} HostAddress
 */

/** The topology of a Redis Cluster: it knows the master of each slot. */
class Cluster {
  #settings;
  #pool;
  /** @type {Array<HostAddress | undefined>} */
  #slots = [];
  /** @type {Map<string, HostAddress>} by id */
  #masters = new Map();
  /** @type {Promise<void> | undefined} */
  #refreshing;
  #refreshedAt = -Infinity;

  /**
   * @param {import('./types').ClusterSettings} settings
   * @param {import('./pool').Pool} pool
   */
  constructor(settings, pool) {
    this.#settings = settings;
    this.#pool = pool;
  }

  prepare() {
    if (this.#masters.size === 0) return this.#refresh();
    // An old slot map is safe to use, since a node redirects a request for a slot that it does not own.
    this.#refreshIfOlder(REFRESH_INTERVAL);
    return undefined;
  }

  /** @param {import('./types').Key} key */
  route(key) {
    return this.#slots[slotOf(key)] ?? /** @type {HostAddress} */ (this.#masters.values().next().value);
  }

  /** @param {import('./types').Key} key */
  routeSubscription(key) {
    return this.route(key);
  }

  /** @param {Address} address */
  includes(address) {
    return this.#masters.has(address.id);
  }

  /**
   * @param {Address} _address
   * @param {Fault} fault
   */
  report(_address, fault) {
    if (fault.transient) this.#refreshIfOlder(MIN_REFRESH_INTERVAL);
    return fault;
  }

  /**
   * @param {import('./types').Key} key
   * @param {Fault} fault
   * @param {Address} from
   */
  redirect(key, fault, from) {
    const [, kind, host, port] = /^(MOVED|ASK) \d+ (.*):(\d+)$/.exec(fault.cause.message) ?? [];
    if (!kind) return undefined;
    const target = this.#node(host, Number(port), /** @type {HostAddress} */ (from));
    if (kind === 'MOVED') {
      this.#slots[slotOf(key)] = target;
      this.#masters.set(target.id, target);
      this.#refreshIfOlder(MIN_REFRESH_INTERVAL);
    }
    return target;
  }

  /**
   * Returns the address that a node has announced. An empty or unknown host means the announcing node's own.
   * @param {string | undefined} host
   * @param {number} port
   * @param {HostAddress} source
   */
  #node(host, port, source) {
    return this.#settings.node(host && host !== '?' ? host : source.host, port);
  }

  /** @param {number} age */
  #refreshIfOlder(age) {
    // If it fails, the requests meet the same fault, and report it.
    if (!this.#refreshing && performance.now() - this.#refreshedAt >= age) this.#refresh().catch(() => {});
  }

  #refresh() {
    this.#refreshing ??= this.#askForSlots().finally(() => {
      [this.#refreshing, this.#refreshedAt] = [undefined, performance.now()];
    });
    return this.#refreshing;
  }

  /** Asks one node after another, and takes the first answer. */
  async #askForSlots() {
    // We start at a random master, so that one with an outdated view cannot mislead us every time.
    const masters = [...this.#masters.values()];
    masters.push(...masters.splice(0, Math.floor(Math.random() * masters.length)));
    const nodes = [...masters, ...this.#settings.seeds()];
    if (nodes.length === 0) throw new Fault(new Error('the client knows no node of the Cluster yet'));

    const answers = [];
    const asked = new Set();
    for (const node of nodes) {
      if (asked.has(node.id)) continue;
      asked.add(node.id);
      answers.push(this.#askNode(node));
      const first = Promise.any(answers).catch(() => undefined);
      if (await until(first, performance.now() + NEXT_NODE_AFTER, undefined, { keepsProcess: false })) break;
    }
    const [node, ranges] = await Promise.any(answers).catch(({ errors }) => { throw noRoute(errors); });
    this.#adopt(node, ranges);
    if (!this.includes(node)) this.#pool.find(node)?.retire('the node is no master');
  }

  /**
   * @param {HostAddress} node
   * @returns {Promise<[HostAddress, Range[]]>}
   * @typedef {[number, number, [Buffer | null, number]]} Range the first and last slot, and their master
   */
  async #askNode(node) {
    const ranges = await this.#pool.ask(node, ['CLUSTER', 'SLOTS']);
    // A node that was removed from the Cluster still answers.
    if (ranges.length === 0) throw new Fault(new Error('the node knows no slots'));
    return [node, ranges];
  }

  /**
   * @param {HostAddress} source
   * @param {Range[]} ranges
   */
  #adopt(source, ranges) {
    const [slots, masters] = [new Array(SLOTS), new Map()];
    for (const [first, last, [host, port]] of ranges) {
      const master = this.#node(host?.toString(), port, source);
      if (!masters.has(master.id)) masters.set(master.id, master);
      slots.fill(masters.get(master.id), first, last + 1);
    }
    for (const former of this.#masters.values()) {
      if (!masters.has(former.id)) this.#pool.find(former)?.retire('the node is no longer a master');
    }
    [this.#slots, this.#masters] = [slots, masters];
  }
}

exports.Cluster = Cluster;
