'use strict';

const { Decoder, encode } = require('./resp');

// Writing many commands at once saves system calls. But the server is idle until the write, so batches stay small.
const MAX_BATCH = 16;

const closed = () => new Error('the connection was closed');

/** Writes commands to a socket, and matches the replies to them by their order. Nobody else may use the socket. */
class Pipe {
  #socket;
  #onBreak;
  /** @type {Array<{resolve: (reply: unknown) => void, reject: (error: Error) => void}>} */
  #unanswered = [];
  #batch = '';
  #batchSize = 0;

  /**
   * @param {import('node:stream').Duplex} socket must owe no reply
   * @param {(message: string) => Error} toError makes the error for an error reply
   * @param {(cause: Error) => void} onBreak is called before the commands in flight are rejected
   */
  constructor(socket, toError, onBreak) {
    this.#socket = socket;
    this.#onBreak = onBreak;
    const decoder = new Decoder(toError);
    socket.on('close', () => this.#break(closed()));
    socket.on('data', chunk => {
      try {
        decoder.feed(chunk, this.#settle);
      } catch (error) {
        this.#break(/** @type {Error} */ (error));
      }
    });
  }

  /**
   * The command is written by the next tick.
   * @param {import('./types').Command} command
   * @returns {Promise<any>}
   */
  send(command) {
    if (this.#socket.destroyed) return Promise.reject(closed());
    this.#batch += encode(command);
    // A lone command is written at once, so that the server works on it while the caller finishes this tick.
    if (++this.#batchSize === MAX_BATCH || this.#unanswered.length === 0) this.#flush();
    else if (this.#batchSize === 1) process.nextTick(this.#flush);
    return new Promise((resolve, reject) => this.#unanswered.push({ resolve, reject }));
  }

  #flush = () => {
    const batch = this.#batch;
    this.#batch = '';
    this.#batchSize = 0;
    if (batch) this.#socket.write(batch, 'latin1');
  };

  /** @param {unknown} reply */
  #settle = reply => {
    const caller = this.#unanswered.shift();
    // After a reply that nobody asked for, we can no longer match replies to commands, so the connection must close.
    if (!caller) throw reply instanceof Error ? reply : new Error('the server sent a reply to no command');
    if (reply instanceof Error) caller.reject(reply);
    else caller.resolve(reply);
  };

  /** @param {Error} cause */
  #break(cause) {
    this.#socket.destroy();
    this.#onBreak(cause);
    for (const { reject } of this.#unanswered.splice(0)) reject(cause);
  }
}

exports.Pipe = Pipe;
