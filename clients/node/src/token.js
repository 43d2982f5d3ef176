'use strict';

const { randomUUID } = require('node:crypto');

const UUID_LENGTH = 36;
const VERSION_7 = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

// Formatting the time in hex costs more than the rest of a token, so the result is cached for its millisecond.
let latest = { time: NaN, prefix: '' };

/** Returns the start of a version 7 UUID, up to its version digit. */
function timePrefix() {
  const time = Date.now();
  if (time !== latest.time) {
    const hex = time.toString(16).padStart(12, '0');
    latest = { time, prefix: `${hex.slice(0, 8)}-${hex.slice(8)}-7` };
  }
  return latest.prefix;
}

/** @param {string} label */
function newToken(label) {
  // Past its version digit, a version 4 UUID has the random and variant bits that version 7 needs.
  const uuid = timePrefix() + randomUUID().slice(15);
  return label ? `${uuid} ${label}` : uuid;
}

/**
 * Returns a new token with the same time and label.
 * @param {string} token
 */
function successor(token) {
  return token.slice(0, 15) + randomUUID().slice(15) + token.slice(UUID_LENGTH);
}

/** @param {string} token */
const uuidOf = token => token.slice(0, UUID_LENGTH);

/**
 * Tells whether a holder looks like a lualock client, whose release will wake the next waiter.
 * @param {Buffer} holder
 */
const isLualockToken = holder => VERSION_7.test(holder.toString('latin1', 0, UUID_LENGTH));

exports.isLualockToken = isLualockToken;
exports.newToken = newToken;
exports.successor = successor;
exports.uuidOf = uuidOf;
