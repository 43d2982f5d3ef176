'use strict';

// ioredis repeats unanswered commands, and keeps others for later. So nothing is sent through the user's client.
// We open connections with its settings, less those that queue, repeat or change a command or its reply.

const { Cluster } = require('../wire/cluster');
const { Sentinel } = require('../wire/sentinel');
const { translate } = require('./address-map');

/** @typedef {import('../wire/types').Driver} Driver */

const PLAIN = {
  lazyConnect: true, retryStrategy: null, reconnectOnError: null, maxRetriesPerRequest: null,
  enableOfflineQueue: false, autoResendUnfulfilledCommands: false, autoResubscribe: false, enableAutoPipelining: false,
  commandTimeout: undefined, socketTimeout: undefined, enableReadyCheck: false, disableClientInfo: true,
  protocol: 2, replyMapping: 'legacy', maintNotifications: 'disabled', himportFieldsets: undefined,
  keyPrefix: '', stringNumbers: false, readOnly: false, monitor: false, sentinels: null, db: 0,
};

/**
 * @param {any} Redis the library's class
 * @param {any} options
 * @param {number} db
 * @param {(cause: Error) => void} onBreak
 * @returns {import('../wire/types').OwnSession}
 */
function open(Redis, options, db, onBreak) {
  const redis = new Redis({ ...options, ...PLAIN });
  const unref = () => redis.stream?.unref?.();
  redis.on('error', onBreak).on('close', () => onBreak(new Error('the connection was closed'))).on('connect', unref);

  async function logIn() {
    const connected = redis.connect();
    setImmediate(unref);
    await connected;
    // ioredis 5 is ready before its AUTH is answered, and a command behind a refused AUTH would run as the default
    // user. The reply to a second AUTH comes after the first, whose refusal breaks the connection.
    const { username, password } = options;
    if (username || password) await redis.auth(...username ? [username] : [], password ?? '').catch(() => {});
    // ioredis would go on in database 0 if its own SELECT were refused.
    if (db) await redis.select(db);
  }

  return {
    ready: logIn(),
    isReady: () => redis.status === 'ready' && redis.stream.writable,
    send([name, ...args]) {
      // ioredis writes each command by itself. This makes one write of all that are sent in one turn.
      const { stream } = redis;
      if (!stream.writableCorked) {
        stream.cork();
        process.nextTick(() => stream.uncork());
      }
      return redis.callBuffer(String(name).toLowerCase(), args);
    },
    subscribe(channel, listener) {
      redis.on('message', (/** @type {string} */ _, /** @type {string} */ message) => listener(message));
      return redis.subscribe(channel);
    },
    close() {
      if (redis.stream) redis.stream.destroy();
      else redis.disconnect();
    },
  };
}

/**
 * @param {any} Redis
 * @param {string} role keeps apart the connections that have different logins
 * @param {any} options
 * @returns {import('../wire/types').HostAddress}
 */
function address(Redis, role, options, db = 0) {
  const { host, port } = options;
  return { id: `${role} ${host}:${port}/${db}`, host, open: onBreak => open(Redis, options, db, onBreak) };
}

/**
 * In version 5, a client that is closed between two dials keeps the status 'reconnecting'.
 * @param {any} client
 */
const isClosed = client => client.status === 'end' || (client.status === 'reconnecting' && !!client.manuallyClosing);

/**
 * Returns the database that the client is in, which select() may have changed.
 * @param {any} client
 */
function database({ condition, prevCondition, options }) {
  // While version 5 dials again it is in the database of its options, and goes back to the selected one afterwards.
  const selected = prevCondition && condition.select === options.db ? prevCondition.select : condition?.select;
  return Number(selected ?? options.db ?? 0);
}

/**
 * @param {any} client a Redis, with Sentinels or without
 * @returns {Driver}
 */
function single(client) {
  // The client itself may be of a subclass with another constructor.
  const Redis = client.duplicate({ lazyConnect: true }).constructor;
  const route = () => address(Redis, 'server', client.options, database(client));
  const usesSentinels = client.options.sentinels && !client.options.Connector;
  return {
    hasKeyPrefix: client.options.keyPrefix?.length > 0,
    isClosed: () => isClosed(client),
    topology: pool => usesSentinels
      ? new Sentinel(sentinelSettings(Redis, client), pool)
      : { route, routeSubscription: route },
  };
}

/**
 * @param {any} Redis
 * @param {any} client
 * @returns {import('../wire/types').SentinelSettings}
 */
function sentinelSettings(Redis, client) {
  const { options } = client;
  const sentinel = (/** @type {any} */ { host = 'localhost', port, family }) => address(Redis, 'sentinel', {
    host, port: port || 26379, family: family ?? options.family, connectTimeout: options.connectTimeout,
    username: options.sentinelUsername, password: options.sentinelPassword, tls: options.sentinelTLS,
  });
  return {
    service: options.name,
    seeds: () => options.sentinels.map(sentinel),
    peer: options.updateSentinels ? (host, port) => sentinel(translate(options.natMap, host, port)) : undefined,
    master(host, port) {
      const tls = options.enableTLSForSentinelMode ? options.tls : undefined;
      const node = { ...options, path: undefined, tls, ...translate(options.natMap, host, port) };
      return address(Redis, 'master', node, database(client));
    },
  };
}

/**
 * @param {any} client a Cluster
 * @returns {Driver}
 */
function cluster(client) {
  const { redisOptions, natMap, useSRVRecords } = client.options;
  // A Cluster leads to the Redis class only through its nodes, and has none while it is not connected.
  let Redis = client.nodes()[0]?.constructor;
  if (!Redis) client.once('+node', (/** @type {object} */ node) => { Redis = node.constructor; });
  /** @type {any[] | undefined} */
  let startupNodes;

  /** Returns the options of each node that the client knows. A startup node may have a login of its own. */
  function knownNodes() {
    startupNodes ??= useSRVRecords ? [] : client.startupNodes.map(
      (/** @type {unknown} */ node) => new Redis({ lazyConnect: true }, node, redisOptions).options);
    return [...client.nodes().map((/** @type {any} */ node) => node.options), ...startupNodes ?? []];
  }

  /** @type {import('../wire/types').ClusterSettings} */
  const settings = {
    seeds() {
      // With lazyConnect, the first command connects. A failure goes to the client's own listeners.
      if (client.status === 'wait') client.connect().catch(() => {});
      return Redis ? knownNodes().map(options => address(Redis, 'node', options)) : [];
    },
    node(host, port) {
      const target = translate(natMap, host, port);
      const known = knownNodes().find(options => options.host === target.host && options.port === target.port);
      return address(Redis, 'node', known ?? { ...redisOptions, ...target });
    },
  };
  return {
    hasKeyPrefix: (client.options.keyPrefix ?? redisOptions?.keyPrefix)?.length > 0,
    isClosed: () => isClosed(client),
    topology: pool => new Cluster(settings, pool),
  };
}

exports.cluster = cluster;
exports.single = single;
