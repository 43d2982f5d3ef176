'use strict';

const { Call } = require('./call');
const { Fault } = require('./faults');
const { ABANDONED } = require('./link');
const { Pool } = require('./pool');

const MAX_REDIRECTS = 8;

/**
 * @typedef {import('./link').Link} Link
 * @typedef {import('./types').Key} Key
 *
 * @typedef {object} Request
 * @property {import('../scripts').Script} script
 * @property {[Key, ...Key[]]} keys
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

    const { keys: [key], pending, after } = request;
    let address = this.topology.route(key);
    let asking = false;
    for (let redirects = 0; ; redirects++) {
      if (!request.wanted()) throw ABANDONED;
      try {
        const link = this.#pool.link(address);
        const ahead = after?.size ? settledElsewhere(after, link) : undefined;
        if (ahead) await ahead;
        const call = new Call(request, link, asking);
        for (;;) {
          const reply = link.send(call);
          pending?.set(reply, link);
          try {
            return await reply;
          } catch (error) {
            if (!call.repeatsAfter(/** @type {Fault} */ (error))) throw error;
          } finally {
            pending?.delete(reply);
          }
        }
      } catch (fault) {
        if (!(fault instanceof Fault) || fault === ABANDONED) throw fault;
        const next = this.topology.redirect?.(key, fault, address);
        if (!next) throw this.topology.report?.(address, fault) ?? fault;
        if (redirects === MAX_REDIRECTS) throw new Fault(fault.cause, '');
        [address, asking] = [next, fault.code === 'ASK'];
      }
    }
  }
}

/**
 * Returns a promise that the requests on other links have been answered or given up, or nothing if there are none.
 * Requests on the same link need no wait, because a link keeps them in order.
 * @param {Map<Promise<unknown>, Link>} requests
 * @param {Link} link
 */
function settledElsewhere(requests, link) {
  const elsewhere = [...requests].filter(([, other]) => other !== link);
  return elsewhere.length > 0 ? Promise.allSettled(elsewhere.map(([reply]) => reply)) : undefined;
}

exports.Router = Router;
