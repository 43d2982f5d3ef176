'use strict';

const { randomUUID } = require('node:crypto');

const UUID_LENGTH = 36;
const VERSION_7 = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

/** @param {string} label */
function newToken(label) {
  // Past its version digit, a version 4 UUID has the random and variant bits that version 7 needs.
  const time = Date.now().toString(16).padStart(12, '0');
  const uuid = `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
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
