'use strict';

const { Fault } = require('./faults');
const { ABANDONED } = require('./link');
const { Pool } = require('./pool');

const MAX_REDIRECTS = 8;

/**
 * @typedef {import('./link').Link} Link
 * @typedef {import('./types').Address} Address
 *
 * @typedef {object} Request
 * @property {import('../scripts').Script} script
 * @property {[Buffer, ...Buffer[]]} keys
 * @property {() => Array<string | Buffer>} args is called at each write, so it may read the clock
 * @property {() => boolean} wanted is asked before each write
 * @property {boolean} [urgent] is for what keeps or frees a lock
 * @property {import('../time').Moment | undefined} [deadline] is what a Fault's leftInTime refers to
 * @property {Map<Promise<unknown>, Link>} [pending] is where the unanswered requests of one token are listed
 * @property {Map<Promise<unknown>, Link>} [after] lists requests that this one must not overtake
 */

/**
 * Runs scripts on the server that has their key. It repeats a request only when the server has said that it did
 * not run it: after NOSCRIPT, MOVED or ASK. After any other fault the caller decides.
 */
class Router {
  #driver;
  #pool;

  /** @param {import('./types').Driver} driver */
  constructor(driver) {
    this.#driver = driver;
    this.#pool = new Pool(() => driver.isClosed());
    this.topology = driver.topology(this.#pool);
  }

  /**
   * Resolves with the script's reply. Rejects with a Fault, or with a plain error if the user's client is closed.
   * @param {Request} request
   * @returns {Promise<any>}
   */
  async run(request) {
    if (this.#driver.isClosed()) throw await this.#driver.closedError?.() ?? new Error('the Redis client is closed');
    const preparing = this.topology.prepare?.();
    if (preparing) await preparing;

    const [key] = request.keys;
    let address = this.topology.route(key);
    let asking = false;
    for (let redirects = 0; ; redirects++) {
      if (!request.wanted()) throw ABANDONED;
      try {
        return await this.#runOn(address, request, asking);
      } catch (fault) {
        if (!(fault instanceof Fault) || fault === ABANDONED) throw fault;
        const next = this.topology.redirect?.(key, fault, address);
        if (!next) throw this.topology.report?.(address, fault) ?? fault;
        if (redirects === MAX_REDIRECTS) throw new Fault(fault.cause, '');
        [address, asking] = [next, fault.code === 'ASK'];
      }
    }
  }

  /**
   * @param {Address} address
   * @param {Request} request
   * @param {boolean} asking
   */
  async #runOn(address, request, asking) {
    const { script, keys, args, wanted, urgent = false, deadline, pending, after } = request;
    const link = this.#pool.link(address);
    // One link keeps its requests in order. Those on another link must be answered, or given up, first.
    if (after?.size) {
      const elsewhere = [...after].filter(([, other]) => other !== link);
      if (elsewhere.length > 0) await Promise.allSettled(elsewhere.map(([reply]) => reply));
    }

    // After a restart, every request in flight gets NOSCRIPT. The first of them sends the script in full.
    // The others see that it has done so since they were written, and try the hash once more.
    let misses = 0;
    let loadsSeen = 0;
    const encode = () => {
      const loads = link.scriptLoads.get(script) ?? 0;
      const inFull = misses > 1 || (misses === 1 && loads === loadsSeen);
      loadsSeen = loads;
      if (inFull) link.scriptLoads.set(script, loads + 1);
      const rest = [String(keys.length), ...keys, ...args()];
      return inFull ? ['EVAL', script.source, ...rest] : ['EVALSHA', script.sha, ...rest];
    };

    for (; ; misses++) {
      const reply = link.send({ encode, wanted, urgent, asking, deadline });
      pending?.set(reply, link);
      try {
        return await reply;
      } catch (error) {
        const { code } = /** @type {Fault} */ (error);
        // The address may lead to a new master by now, and only a new connection would get there.
        if (code === 'READONLY') link.retire('the server has become a replica');
        if (code !== 'NOSCRIPT' || misses > 1) throw error;
      } finally {
        pending?.delete(reply);
      }
    }
  }
}

exports.Router = Router;
