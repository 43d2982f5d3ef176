'use strict';

// The cluster and Sentinel clients of node-redis repeat commands by themselves, and are slow to leave an old master.
// So nothing is sent through them. We open connections with their settings, and find the right server ourselves.

const { Cluster } = require('../wire/cluster');
const { Fault } = require('../wire/faults');
const { Sentinel } = require('../wire/sentinel');
const { translate } = require('./address-map');
const { NodeRedisServer } = require('./node-redis-server');
const { address } = require('./node-redis-session');

/** @typedef {import('../wire/types').Driver} Driver */

/**
 * Returns the options of a cluster or Sentinel client. They are private, but duplicate() passes them to the constructor
 * of the object that it is called on. So we call it on a copy whose constructor just returns its argument.
 * @param {any} client
 * @returns {any}
 */
function optionsOf(client) {
  const { duplicate, commandOptions } = client;
  /** @param {object} options */
  function handBack(options) {
    return options;
  }
  return duplicate.call(Object.setPrototypeOf(client.duplicate(), { constructor: handBack, commandOptions }));
}

/**
 * Lays one node's options over those that all nodes share.
 * @param {any} shared
 * @param {any} own
 */
const merge = (shared, own) => ({ ...shared, ...own, socket: { ...shared?.socket, ...own.socket } });

/**
 * @param {any} client from createClient
 * @returns {Driver}
 */
function single(client) {
  return {
    hasKeyPrefix: client.options?.keyPrefix?.length > 0,
    isClosed: () => !client.isOpen,
    closedError: () => client.sendCommand(['PING']).then(() => undefined, (/** @type {Error} */ error) => error),
    topology: () => new NodeRedisServer(client),
  };
}

/**
 * @param {any} client from createCluster
 * @returns {Driver}
 */
function cluster(client) {
  const { rootNodes, defaults, nodeAddressMap, keyPrefix } = optionsOf(client);
  /** @type {any} the class for one server, which we can get only from a node that the client has dialled */
  let Client;

  /** @param {{host: string, port: number}} socket */
  const node = socket => address(Client, 'node', merge(defaults, { socket }));
  /** @param {any} options may have a login of its own, which serves only to read the slots */
  function root(options) {
    const merged = merge(defaults, options);
    return address(Client, 'root', merged.url ? merge(merged, Client.parseURL(merged.url)) : merged);
  }

  /** @type {import('../wire/types').ClusterSettings} */
  const settings = {
    node: (host, port) => node(translate(nodeAddressMap, host, port)),
    seeds() {
      /** @type {any[]} */
      const masters = client.masters ?? client.getMasters();
      Client ??= masters.find(master => master.client?.duplicate)?.client.constructor;
      if (!Client) {
        // With minimizeConnections, the client dials a node only when it is asked to.
        if (masters.length > 0) Promise.resolve(client.nodeClient(masters[0])).catch(() => {});
        return [];
      }
      const known = masters.map(master =>
        master.host ? settings.node(master.host, master.port) : node(master.client.options.socket));
      return [...known, ...rootNodes.map(root)];
    },
  };
  return {
    hasKeyPrefix: keyPrefix?.length > 0,
    // Version 4.5 has no isOpen.
    isClosed: () => !(client.isOpen ?? client.getMasters().length > 0),
    topology: pool => new Cluster(settings, pool),
  };
}

/**
 * @param {any} client from createSentinel
 * @returns {Driver}
 */
function sentinel(client) {
  const { name, sentinelRootNodes, sentinelClientOptions, nodeClientOptions, nodeAddressMap, keyPrefix } =
    optionsOf(client);
  /** @type {any} the class for one server, which we can get only from the client's connection to its master */
  let Client;
  /** @type {Promise<unknown> | undefined} */
  let loading;

  function load() {
    loading ??= client._execute(false, (/** @type {object} */ master) => { Client = master.constructor; })
      .catch((/** @type {Error} */ error) => {
        loading = undefined;
        throw new Fault(error);
      });
    return /** @type {Promise<unknown>} */ (loading);
  }
  // Load early, because that connection may be busy or down when the first lock is asked for. If this fails, that first
  // call tries again.
  const loadEarly = () => load().catch(() => {});
  if (client.isReady) loadEarly();
  else client.once('ready', loadEarly);

  /**
   * @param {string} role
   * @param {object} options
   */
  const addressOf = (role, options) => (/** @type {string} */ host, /** @type {number} */ port) =>
    address(Client, role, merge(options, { socket: translate(nodeAddressMap, host, port) }));
  const [master, peer] = [addressOf('master', nodeClientOptions), addressOf('sentinel', sentinelClientOptions)];
  const seeds = () => sentinelRootNodes.map((/** @type {any} */ { host, port }) => peer(host, port));
  return {
    hasKeyPrefix: keyPrefix?.length > 0,
    isClosed: () => !client.isOpen,
    topology: pool => new Sentinel({ service: name, load, seeds, master, peer }, pool),
  };
}

exports.cluster = cluster;
exports.sentinel = sentinel;
exports.single = single;
