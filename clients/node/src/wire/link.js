'use strict';

const { Chain } = require('./chain');
const { Fault } = require('./faults');

// The watchdog counts its own ticks, and does not read the clock. After the event loop was blocked, replies may be
// waiting to be read, and that must not look like a silent server.
const TICK = 100;
// A connection counts as silent if it has a request in flight and no reply comes for 1 s. A new or slow connection gets
// up to 3 s.
const MIN_SILENT_TICKS = 10;
const MAX_SILENT_TICKS = 30;
const IDLE_TICKS = 150;
// How long a connection that we gave up on stays open, so that we hear if a stuck request runs after all.
const LATE_REPLY_WAIT = 5000;

// Further requests wait in the link's queues, where urgent ones can go first and abandoned ones can be dropped.
const MAX_IN_FLIGHT = 512;
const MAX_IN_FLIGHT_URGENT = 1024;

const ABANDONED = new Fault(new Error('the request was abandoned'));

/**
 * @typedef {object} Message
 * @property {() => import('./types').Command} encode is called at the moment of writing
 * @property {() => boolean} [wanted] is asked before that; a message that is not wanted is never written
 * @property {boolean} [urgent] is for what keeps or frees a lock
 * @property {boolean} [asking] puts ASKING in front of it
 * @property {import('../time').Moment | undefined} [deadline] is what a Fault's leftInTime refers to
 *
 * @typedef {object} Entry
 * @property {Message} message
 * @property {boolean} leftInTime
 * @property {(reply: any) => void} resolve
 * @property {(fault: Fault) => void} reject
 *
 * @typedef {{entry: Entry, reply: Promise<unknown>}} Flight
 */

/**
 * Rejects a request that was in flight.
 * @param {Entry} entry
 * @param {Fault} fault its own, and shared with no other request
 */
function fail(entry, fault) {
  fault.leftInTime = entry.leftInTime;
  entry.reject(fault);
}

/** Pipelines requests over one session, and watches it. It sends each at most once, and rejects with a Fault. */
class Link {
  #address;
  #session;
  #clientIsClosed;
  #watchdog;
  /** @type {'dialing' | 'open' | 'retired' | 'closed'} a retired link only waits for its last replies */
  #state = 'dialing';
  /** @type {Set<Entry>} */
  #urgent = new Set();
  /** @type {Set<Entry>} */
  #ordinary = new Set();
  /** @type {Chain<Flight>} */
  #inFlight = new Chain();
  #hasAnswered = false;
  #quietTicks = 0;
  #silentAfter = MAX_SILENT_TICKS;
  #idleTicks = 0;
  /** @type {Fault | undefined} is set once the link takes no more requests, and says why */
  fault;
  /** When the dial failed, if it did. */
  failedAt = -Infinity;
  /** @type {Map<object, number>} how often each script was sent in full */
  scriptLoads = new Map();

  /**
   * @param {import('./types').Address} address
   * @param {() => boolean} clientIsClosed
   */
  constructor(address, clientIsClosed) {
    this.#address = address;
    this.#clientIsClosed = clientIsClosed;
    this.#session = address.open(cause => this.#break(cause));
    this.#watchdog = setInterval(() => this.#watch(), TICK).unref();
    if (this.#session.ready) this.#session.ready.then(() => this.#opened(), cause => this.#break(cause));
    else this.#opened();
  }

  /**
   * @param {Message} message
   * @returns {Promise<any>}
   */
  send(message) {
    if (this.fault) return Promise.reject(this.fault);
    this.#idleTicks = 0;
    return new Promise((resolve, reject) => {
      const entry = { message, leftInTime: false, resolve, reject };
      // An open link with this much room has nothing queued, so this overtakes no request.
      if (this.#state === 'open' && this.#inFlight.size < MAX_IN_FLIGHT && this.#session.isReady()) {
        this.#write(entry);
        return;
      }
      (message.urgent ? this.#urgent : this.#ordinary).add(entry);
      this.#flush();
    });
  }

  /**
   * Takes no more requests, and closes once those in flight are answered.
   * @param {string} why
   */
  retire(why) {
    if (this.fault) return;
    this.#stop(new Fault(new Error(why)));
    if (this.#inFlight.size === 0) this.#close();
  }

  /**
   * Takes no more requests, and counts those in flight as lost, whatever their replies will say.
   * @param {string} why
   */
  abandon(why) {
    if (this.#state === 'closed') return;
    const cause = new Error(why);
    const flights = this.#inFlight.values();
    this.#stop(new Fault(cause));
    for (const { entry, reply } of flights) fail(entry, Fault.lost(cause, reply));
    const timer = setTimeout(() => this.#session.close(), LATE_REPLY_WAIT).unref();
    Promise.allSettled(flights.map(({ reply }) => reply)).then(() => {
      clearTimeout(timer);
      this.#session.close();
    });
    this.#forget();
  }

  #opened() {
    if (this.#state !== 'dialing') return;
    [this.#state, this.#quietTicks] = ['open', 0];
    this.#flush();
  }

  #flush() {
    if (this.#state !== 'open') return;
    if (!this.#session.isReady()) {
      this.#break(new Error('the connection is down'));
      return;
    }
    this.#writeFrom(this.#urgent, MAX_IN_FLIGHT_URGENT);
    this.#writeFrom(this.#ordinary, MAX_IN_FLIGHT);
  }

  /**
   * @param {Set<Entry>} queue
   * @param {number} limit
   */
  #writeFrom(queue, limit) {
    if (queue.size === 0 || this.#inFlight.size >= limit) return;
    for (const entry of queue) {
      queue.delete(entry);
      this.#write(entry);
      if (this.#inFlight.size >= limit) return;
    }
  }

  /** @param {Entry} entry */
  #write(entry) {
    const { message } = entry;
    if (message.wanted?.() === false) {
      entry.reject(ABANDONED);
      return;
    }
    const { asking, deadline } = message;
    // If ASKING fails, the reply to the command behind it shows that.
    if (asking) this.#session.send(['ASKING']).catch(() => {});
    const reply = this.#session.send(message.encode());
    const flight = this.#inFlight.add({ entry, reply });
    reply.then(value => {
      entry.resolve(value);
      this.#answered(flight);
    }, cause => {
      const fault = Fault.rejected(cause);
      // A server at maxclients sends this error once and closes the connection. It has run none of our requests.
      if (fault.code === 'MAXCLIENTS' && !this.#hasAnswered) this.#break(cause);
      fail(entry, fault);
      this.#answered(flight);
    });
    if (!deadline) return;
    this.#session.afterWrite(() => { entry.leftInTime = this.#session.isReady() && deadline.remaining() > 0; });
  }

  /** @param {import('./chain').Node<Flight>} flight */
  #answered(flight) {
    if (!this.#inFlight.delete(flight)) return;
    this.#hasAnswered = true;
    this.#silentAfter = Math.min(Math.max(2 * this.#quietTicks, MIN_SILENT_TICKS), MAX_SILENT_TICKS);
    this.#quietTicks = 0;
    if (this.#state === 'retired' && this.#inFlight.size === 0) this.#close();
    else this.#flush();
  }

  #watch() {
    this.#rejectQueued(ABANDONED, message => message.wanted?.() === false);
    if (this.#clientIsClosed()) this.retire('the client is closed');
    if (this.#state !== 'dialing' && this.#inFlight.size === 0) {
      if (++this.#idleTicks >= IDLE_TICKS) this.retire('the connection was idle');
    } else if (++this.#quietTicks > this.#silentAfter && !this.#address.isIrreplaceable?.()) {
      this.abandon('the server stopped answering');
    }
  }

  /** @param {Error} cause */
  #break(cause) {
    if (this.#state === 'closed') return;
    // A refusal before any reply is a refusal of the connection itself, so nothing that we sent has run.
    const fault = this.#hasAnswered ? new Fault(cause, '') : new Fault(cause);
    const ranNothing = fault.code !== '' && fault.code !== 'PROXYLOST';
    if (this.#state === 'dialing') this.failedAt = performance.now();
    this.#stop(fault);
    // A reply may yet come: node-redis 4 keeps what it has not written, and sends it on its next connection.
    for (const { entry, reply } of this.#inFlight.values()) {
      fail(entry, ranNothing ? new Fault(cause) : Fault.lost(cause, reply));
    }
    this.#close();
  }

  /** @param {Fault} fault */
  #stop(fault) {
    [this.#state, this.fault] = ['retired', fault];
    this.#rejectQueued(fault, () => true);
  }

  /**
   * @param {Fault} fault
   * @param {(message: Message) => boolean} matches
   */
  #rejectQueued(fault, matches) {
    for (const queue of [this.#urgent, this.#ordinary]) {
      for (const entry of queue) if (matches(entry.message) && queue.delete(entry)) entry.reject(fault);
    }
  }

  #close() {
    this.#forget();
    this.#session.close();
  }

  #forget() {
    this.#state = 'closed';
    this.#inFlight.clear();
    clearInterval(this.#watchdog);
  }
}

exports.ABANDONED = ABANDONED;
exports.Link = Link;
