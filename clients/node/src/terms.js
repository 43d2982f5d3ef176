'use strict';

const { inspect, types } = require('node:util');
const { InvalidError } = require('./errors');

const DEFAULT_TTL = 30_000;
const MIN_TTL = 10;
const MAX_TTL = 30 * 24 * 3_600_000;
const MAX_SEMAPHORE = 2 ** 31 - 1;
const MAX_NAME_BYTES = 4096;
const MAX_LABEL_BYTES = 256;
const OPTIONS = ['ttl', 'label', 'fence', 'shared', 'semaphore', 'minHold', 'maxHold', 'timeout', 'signal'];
const OPTIONS_RULE = `an option must be ${OPTIONS.slice(0, -1).join(', ')} or ${OPTIONS.at(-1)}`;
const ASCII = /^[^\x80-\uffff]+$/;
const PRINTABLE = /^[\p{L}\p{M}\p{N}\p{P}\p{S}\p{Zs}]*$/u;

/**
 * @param {boolean} ok
 * @param {string} rule
 * @param {unknown} value
 */
function demand(ok, rule, value) {
  if (!ok) throw new InvalidError(`${rule}, not ${inspect(value, { depth: -1, maxStringLength: 40 })}`);
}

/**
 * @param {unknown} value
 * @param {number} least
 * @param {number} most
 */
const isBetween = (value, least, most) => typeof value === 'number' && value >= least && value <= most;

/** @param {unknown} label */
function isLabel(label) {
  return typeof label === 'string' && Buffer.byteLength(label) <= MAX_LABEL_BYTES && PRINTABLE.test(label);
}

/** @param {number} ttl */
function checkTtl(ttl) {
  demand(isBetween(ttl, MIN_TTL, MAX_TTL), 'ttl must be from 10 ms to 30 days, in ms', ttl);
  return Math.ceil(ttl);
}

/**
 * @param {string | Uint8Array} name
 * @returns {import('./wire/types').Key}
 */
function checkName(name) {
  if (typeof name === 'string' && name.length <= MAX_NAME_BYTES && ASCII.test(name)) return name;
  // Every lone surrogate encodes as U+FFFD, which would give two names one key.
  const encodable = typeof name === 'string' ? !/\p{Cs}/u.test(name) : types.isUint8Array(name);
  demand(encodable, 'the name must be well-formed text, a Buffer or a Uint8Array', name);
  const bytes = Buffer.from(name);
  demand(bytes.length >= 1 && bytes.length <= MAX_NAME_BYTES, 'the name must be 1 to 4096 bytes', bytes.length);
  return bytes;
}

/**
 * Returns the most holders of a shared hold, 0 for any number, or undefined for an exclusive hold.
 * @param {boolean | undefined} shared
 * @param {number | undefined} semaphore
 */
function checkLimit(shared, semaphore) {
  demand(shared === undefined || typeof shared === 'boolean', 'shared must be true or false', shared);
  if (semaphore === undefined) return shared ? 0 : undefined;
  const isCount = Number.isInteger(semaphore) && isBetween(semaphore, 1, MAX_SEMAPHORE);
  demand(isCount, `semaphore must be a whole number from 1 to ${MAX_SEMAPHORE}`, semaphore);
  demand(shared !== false, 'a semaphore is a shared hold, so shared must be true or left out', shared);
  return semaphore;
}

/**
 * Checks one acquire's arguments, and fills in the defaults.
 * @param {string | Uint8Array} name
 * @param {import('../lualock').WaitOptions} options
 */
function checkTerms(name, options) {
  // An array, a Map or a signal would pass as an object that sets no option.
  demand(Object.prototype.toString.call(options) === '[object Object]', 'the options must be an object', options);
  const {
    ttl = DEFAULT_TTL, label = '', fence = false, shared, semaphore, minHold = 0, maxHold = Infinity,
    timeout = Infinity, signal,
  } = options;
  for (const option of Object.keys(options)) demand(OPTIONS.includes(option), OPTIONS_RULE, option);

  demand(label === '' || isLabel(label), 'label must be printable text of at most 256 bytes', label);
  demand(typeof fence === 'boolean', 'fence must be true or false', fence);
  demand(isBetween(timeout, 0, Infinity), 'timeout must be 0 or more ms', timeout);
  demand(signal === undefined || signal instanceof AbortSignal, 'signal must be an AbortSignal', signal);
  demand(isBetween(minHold, 0, MAX_TTL), 'minHold must be from 0 to 30 days, in ms', minHold);
  demand(isBetween(maxHold, MIN_TTL, Infinity), 'maxHold must be at least 10 ms', maxHold);
  demand(minHold <= maxHold, 'minHold must be at most maxHold', minHold);
  const limit = checkLimit(shared, semaphore);
  demand(limit === undefined || !fence, 'a shared hold has no fence, so fence must be false', fence);
  demand(limit === undefined || minHold === 0, 'a shared hold has no minimum, so minHold must be 0', minHold);

  const lease = Math.min(checkTtl(ttl), Math.ceil(maxHold));
  // The first lease covers the minimum hold, so that the lock stays taken even if its holder dies.
  const firstLease = Math.max(lease, Math.ceil(minHold));
  return { name: checkName(name), ttl: lease, firstLease, label, fence, limit, minHold, maxHold, timeout, signal };
}

/** @typedef {ReturnType<typeof checkTerms>} Terms */

exports.checkName = checkName;
exports.checkTerms = checkTerms;
exports.checkTtl = checkTtl;
exports.demand = demand;
