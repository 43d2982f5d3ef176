'use strict';

const { createHash } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');

/** @typedef {ConstructorParameters<typeof import('../lualock').Locker>[0]} Connection */

// Each version of node-redis ignores the other's option: returnBuffers is for 4, and typeMapping for
// later ones, where 36 is RESP's "$". A client's default of asap would let a release overtake.
const RAW_IN_ORDER = { returnBuffers: true, typeMapping: { 36: Buffer }, asap: false };

class Script {
  #source;
  #sha;

  /** @param {string} path */
  constructor(path) {
    this.#source = readFileSync(path);
    this.#sha = createHash('sha1').update(this.#source).digest('hex');
  }

  /**
   * @param {Pick<Connection, 'sendCommand'>} connection
   * @param {Buffer[]} keys
   * @param {Array<string | Buffer>} args
   * @param {() => boolean} stillWanted is asked before the second request that a NOSCRIPT takes
   */
  async run(connection, keys, args, stillWanted = () => true) {
    const rest = [String(keys.length), ...keys, ...args];
    try {
      return await connection.sendCommand(['EVALSHA', this.#sha, ...rest], RAW_IN_ORDER);
    } catch (error) {
      if (replyCode(error) !== 'NOSCRIPT' || !stillWanted()) throw error;
      return connection.sendCommand(['EVAL', this.#source, ...rest], RAW_IN_ORDER);
    }
  }
}

/**
 * Returns the first word of an error reply, or '' for an error that is not the server's.
 * @param {unknown} error
 */
function replyCode(error) {
  return /^[A-Z]+(?= )/.exec(/** @type {Error} */ (error).message)?.[0] ?? '';
}

/**
 * @param {Buffer} name
 * @param {'queue' | 'fence'} kind
 */
function companion(name, kind) {
  const text = name.toString('latin1');
  return Buffer.from(`${text}:lualock:${kind}${/[{}]/.test(text) ? '' : `{${text}}`}`, 'latin1');
}

/** @param {string} verb */
const load = verb => new Script(join(__dirname, '..', 'scripts', `${verb}.lua`));
const scripts = { acquire: load('acquire'), extend: load('extend'), release: load('release'), resume: load('resume') };

module.exports = { Script, companion, replyCode, scripts };
