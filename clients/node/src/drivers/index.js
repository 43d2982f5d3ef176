'use strict';

const { InvalidError } = require('../errors');
const ioredis = require('./ioredis');
const nodeRedis = require('./node-redis');

/**
 * Recognizes a client by its methods, so that users of one library need not install the other.
 * @param {any} client
 * @returns {import('../wire/types').Driver}
 */
function driverFor(client) {
  const has = (/** @type {string} */ method) => typeof client?.[method] === 'function';
  // A multi-database client of node-redis switches between servers that know nothing of each other's locks.
  if (has('duplicate') && has('sendCommand') && !client._mgr) {
    if (has('callBuffer')) return client.isCluster ? ioredis.cluster(client) : ioredis.single(client);
    if (has('getSlotMaster')) return nodeRedis.cluster(client);
    if (has('getSentinelNode')) return nodeRedis.sentinel(client);
    if (has('select') && has('subscribe') && !client.options?.legacyMode) return nodeRedis.single(client);
  }
  if (has('getSentinelNode') && !has('duplicate')) {
    throw new InvalidError('a Sentinel client needs node-redis 6 or later: version 5 does not tell its settings');
  }
  throw new InvalidError("the client must come from node-redis's createClient, createCluster or createSentinel, "
    + "without legacyMode, or be ioredis's Redis or Cluster");
}

exports.driverFor = driverFor;
