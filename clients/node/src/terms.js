'use strict';

const { inspect } = require('node:util');
const { InvalidError } = require('./errors');

const DEFAULT_TTL = 30_000;
const MIN_TTL = 10;
const MAX_TTL = 30 * 24 * 3_600_000;
const MAX_NAME_BYTES = 4096;
const MAX_LABEL_BYTES = 256;
const PRINTABLE = /^[\p{L}\p{M}\p{N}\p{P}\p{S}\p{Zs}]*$/u;

/**
 * @param {boolean} ok
 * @param {string} rule
 * @param {unknown} value
 */
function demand(ok, rule, value) {
  if (!ok) throw new InvalidError(`${rule}, not ${inspect(value, { depth: -1, maxStringLength: 40 })}`);
}

/** @param {number} ttl */
function checkTtl(ttl) {
  demand(typeof ttl === 'number' && ttl >= MIN_TTL && ttl <= MAX_TTL, 'ttl must be from 10 ms to 30 days, in ms', ttl);
  return Math.ceil(ttl);
}

/** @param {string | Uint8Array} name */
function checkName(name) {
  // Every lone surrogate encodes as U+FFFD, which would give two names one key.
  const encodable = typeof name === 'string' ? !/\p{Cs}/u.test(name) : ArrayBuffer.isView(name);
  demand(encodable, 'the name must be well-formed text or bytes', name);
  const bytes = Buffer.from(name);
  demand(bytes.length >= 1 && bytes.length <= MAX_NAME_BYTES, 'the name must be 1 to 4096 bytes', bytes.length);
  return bytes;
}

/**
 * Checks one acquire's arguments, and fills in the defaults.
 * @param {string | Uint8Array} name
 * @param {import('../lualock').WaitOptions} options
 */
function checkTerms(name, options) {
  demand(typeof options === 'object' && options !== null, 'the options must be an object', options);
  const { ttl = DEFAULT_TTL, label = '', fence = false, timeout = Infinity, signal, ...others } = options;
  const [unknown] = Object.keys(others);
  demand(unknown === undefined, 'an option must be ttl, label, fence, timeout or signal', unknown);
  const printable = typeof label === 'string' && Buffer.byteLength(label) <= MAX_LABEL_BYTES && PRINTABLE.test(label);
  demand(printable, 'label must be printable text of at most 256 bytes', label);
  demand(typeof fence === 'boolean', 'fence must be true or false', fence);
  demand(typeof timeout === 'number' && timeout >= 0, 'timeout must be 0 or more ms', timeout);
  demand(signal === undefined || signal instanceof AbortSignal, 'signal must be an AbortSignal', signal);
  return { name: checkName(name), ttl: checkTtl(ttl), label, fence, timeout, signal };
}

/** @typedef {ReturnType<typeof checkTerms>} Terms */

module.exports = { checkTerms, checkTtl, demand };
