'use strict';

const diagnostics = require('node:diagnostics_channel');
const { errorMonitor, setMaxListeners } = require('node:events');
const { Fault } = require('../wire/faults');
const { RAW_IN_ORDER, address } = require('./node-redis-session');

// How long requests avoid the user's connection after it has answered READONLY.
const AVOID_REPLICA = 1000;
// How long requests avoid the spare connection after it was refused. We then try it again, because the refusal may be
// temporary, and the user's connection may never answer.
const AVOID_SPARE = 1000;
const COMMAND_TRACE = 'tracing:node-redis:command:start';

/** @typedef {import('../wire/types').Address} Address */

/**
 * The topology of a client from createClient.
 *
 * Requests go over the user's own connection. It never sends a command twice, and it is the only one that is sure to
 * have the database and the login that select() and auth() have set. While it is down, silent or on a replica, requests
 * go over a spare connection. We open that with the settings that the client would use to reconnect.
 */
class NodeRedisServer {
  #client;
  /** @type {Address} */
  #borrowed;
  /** @type {Set<(cause: Error) => void>} */
  #breakListeners = new Set();
  #lastError = new Error('the client is not connected');
  #stuckRequests = 0;
  #avoidUntil = 0;
  #avoidSpareUntil = 0;
  #hasBeenReady;

  /** @param {any} client */
  constructor(client) {
    this.#client = client;
    this.#hasBeenReady = client.isReady;
    this.#borrowed = { id: 'borrowed', open: onBreak => this.#borrow(onBreak), isIrreplaceable: () => !this.#spare() };
    // Unlike a listener for 'error', this one does not hide an error that the user has not handled.
    client.on(errorMonitor, (/** @type {Error} */ error) => {
      if (client.isReady) return;
      this.#lastError = error;
      for (const listener of this.#breakListeners) listener(error);
    });
    client.on('ready', () => {
      [this.#lastError, this.#hasBeenReady] = [new Error('the client is not connected'), true];
    });
  }

  route() {
    const healthy = this.#client.isReady && this.#stuckRequests === 0 && performance.now() >= this.#avoidUntil;
    return healthy ? this.#borrowed : this.#spare() ?? this.#borrowed;
  }

  routeSubscription() {
    // Channels are the same in every database.
    return this.#own(0);
  }

  /**
   * @param {Address} from
   * @param {Fault} fault
   */
  report(from, fault) {
    if (from === this.#borrowed) {
      if (fault.code === 'READONLY') this.#avoidUntil = performance.now() + AVOID_REPLICA;
      if (fault.lateReply) {
        this.#stuckRequests++;
        Promise.allSettled([fault.lateReply]).then(() => this.#stuckRequests--);
      }
    } else if (!fault.transient && !fault.mayHaveRun && this.#client.isReady) {
      // The spare is logged in as the client's user, so the key is denied on both connections.
      if (fault.code === 'NOPERM' && this.#client.options?.username) return fault;
      // The user's connection may have a login that we cannot copy. So we treat this refusal as transient, and the
      // request is repeated on that connection.
      this.#avoidSpareUntil = performance.now() + AVOID_SPARE;
      return new Fault(fault.cause, '');
    }
    return fault;
  }

  #spare() {
    // Until the client first connects, a select() or an auth() may be waiting in its queue.
    if (!this.#hasBeenReady || performance.now() < this.#avoidSpareUntil) return undefined;
    const database = selectedDatabase(this.#client);
    return database === undefined ? undefined : this.#own(database);
  }

  /** @param {number} database */
  #own(database) {
    return address(this.#client.constructor, 'server', { ...this.#client.options, database });
  }

  /**
   * @param {(cause: Error) => void} onBreak
   * @returns {import('../wire/types').Session}
   */
  #borrow(onBreak) {
    const client = this.#client;
    // When the connection fails, node-redis keeps the commands that it has not yet written, and sends them after it
    // reconnects. Aborting this signal removes ours.
    const withdraw = new AbortController();
    setMaxListeners(0, withdraw.signal);
    const options = { ...RAW_IN_ORDER, abortSignal: withdraw.signal };
    this.#breakListeners.add(onBreak);
    return {
      ready: client.isReady ? undefined : Promise.reject(this.#lastError),
      isReady: () => client.isReady,
      send: command => client.sendCommand(command, options),
      afterWrite: callback => setImmediate(callback),
      close: () => {
        this.#breakListeners.delete(onBreak);
        if (!client.isReady) withdraw.abort();
      },
    };
  }
}

/**
 * Returns the database that the client has selected, or undefined if this version of node-redis does not reveal it. The
 * number appears only in the trace of a command, so we trace a command that is aborted before it can be sent.
 * @param {any} client
 * @returns {number | undefined}
 */
function selectedDatabase(client) {
  // Older versions would send the command.
  if (!diagnostics.tracingChannel || !client._clientId) return undefined;
  let database;
  const listener = (/** @type {any} */ trace) => { database ??= trace.database; };
  diagnostics.subscribe(COMMAND_TRACE, listener);
  client.sendCommand(['PING'], { abortSignal: AbortSignal.abort(null) }).catch(() => {});
  diagnostics.unsubscribe(COMMAND_TRACE, listener);
  return database;
}

exports.NodeRedisServer = NodeRedisServer;
