'use strict';

// ioredis repeats unanswered commands, and queues commands while it is offline. So we send nothing through the user's
// client. We open our own connections with its settings, except those that queue, repeat or change a command or its
// reply.
//
// ioredis dials and logs in. After that we write to the socket ourselves, which saves about a tenth of a lock's time.

const { Cluster } = require('../wire/cluster');
const { Pipe } = require('../wire/pipe');
const { Sentinel } = require('../wire/sentinel');
const { translate } = require('./address-map');

/** @typedef {import('../wire/types').Driver} Driver */

const PLAIN = {
  lazyConnect: true, retryStrategy: null, reconnectOnError: null, maxRetriesPerRequest: null,
  enableOfflineQueue: false, autoResendUnfulfilledCommands: false, autoResubscribe: false, enableAutoPipelining: false,
  commandTimeout: undefined, socketTimeout: undefined, enableReadyCheck: false, disableClientInfo: true,
  protocol: 2, replyMapping: 'legacy', maintNotifications: 'disabled', himportFieldsets: undefined,
  keyPrefix: '', stringNumbers: false, readOnly: false, monitor: false, db: 0,
};

/**
 * Returns a client that has no options, so that its duplicates get only the options that we pass. We make new
 * connections by duplicating it, because ioredis hides its class: a client's constructor property is EventEmitter.
 * @param {any} redis
 */
const blankOf = redis => Object.assign(redis.duplicate({ lazyConnect: true }), { options: {} });

/**
 * Makes an error reply into the class that users of ioredis test for.
 * @param {string} message
 * @returns {Error}
 */
function replyError(message) {
  try {
    return new (require('ioredis').ReplyError)(message);
  } catch {
    // ioredis may be installed under another name.
    return new (class ReplyError extends Error {})(message);
  }
}

/**
 * Takes the socket away from ioredis, which can then neither read from it nor write to it. The connection must have no
 * command in flight.
 * @param {any} redis
 * @param {(cause: Error) => void} onBreak
 */
function takeOver(redis, onBreak) {
  redis.sendCommand = (/** @type {any} */ command) => {
    command.reject(new Error('this connection is only for locks'));
    return command.promise;
  };
  return new Pipe(redis.stream.removeAllListeners('data'), replyError, onBreak);
}

/**
 * @param {any} blank
 * @param {any} options
 * @param {number} db
 * @param {(cause: Error) => void} onBreak
 * @returns {import('../wire/types').OwnSession}
 */
function open(blank, options, db, onBreak) {
  const redis = blank.duplicate({ ...options, ...PLAIN });
  const unref = () => redis.stream?.unref?.();
  redis.on('error', onBreak).on('close', () => onBreak(new Error('the connection was closed'))).on('connect', unref);

  async function logIn() {
    const connected = redis.connect();
    setImmediate(unref);
    await connected;
    // ioredis 5 reports ready before its AUTH is answered. If that AUTH is refused, the next command would run as the
    // default user. So we send a second AUTH and wait for it. By then, a refusal of the first has closed the
    // connection.
    const { username, password } = options;
    if (username || password) await redis.auth(...username ? [username] : [], password ?? '').catch(() => {});
    // ioredis would go on in database 0 if its own SELECT were refused.
    if (db) await redis.select(db);
    // ioredis 5 does not wait for the reply to its CLIENT SETNAME either. A PING waits for it, so that we cannot
    // mistake that reply for the reply to our first request.
    if (redis.commandQueue?.length !== 0) await redis.ping().catch(() => {});
  }

  /** @type {Pipe | undefined} */
  let pipe;
  return {
    ready: logIn(),
    isReady: () => redis.status === 'ready' && redis.stream.writable,
    send: command => (pipe ??= takeOver(redis, onBreak)).send(command),
    afterWrite: callback => process.nextTick(callback),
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
 * @param {any} blank
 * @param {string} role keeps apart the connections that have different logins
 * @param {any} options
 * @returns {import('../wire/types').HostAddress}
 */
function address(blank, role, options, db = 0) {
  const { host, port } = options;
  return { id: `${role} ${host}:${port}/${db}`, host, open: onBreak => open(blank, options, db, onBreak) };
}

/**
 * In version 5, a client that is closed at the wrong moment never reaches the status 'end'.
 * @param {any} client
 */
function isClosed({ status, manuallyClosing }) {
  return status === 'end' || (manuallyClosing === true && ['reconnecting', 'disconnecting', 'close'].includes(status));
}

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
  const blank = blankOf(client);
  /** @type {{host: unknown, port: unknown, db: number, address: import('../wire/types').HostAddress} | undefined} */
  let latest;
  // Every request asks for the address, so we cache it. The pool looks up an id string that it has seen before much
  // faster than a newly built one.
  const route = () => {
    const { options } = client;
    const { host, port } = options;
    const db = database(client);
    if (!latest || latest.host !== host || latest.port !== port || latest.db !== db) {
      latest = { host, port, db, address: address(blank, 'server', options, db) };
    }
    return latest.address;
  };
  const usesSentinels = client.options.sentinels && !client.options.Connector;
  return {
    hasKeyPrefix: client.options.keyPrefix?.length > 0,
    isClosed: () => isClosed(client),
    topology: pool => usesSentinels
      ? new Sentinel(sentinelSettings(blank, client), pool)
      : { route, routeSubscription: route },
  };
}

/**
 * @param {any} blank
 * @param {any} client
 * @returns {import('../wire/types').SentinelSettings}
 */
function sentinelSettings(blank, client) {
  const { options } = client;
  const sentinel = (/** @type {any} */ { host = 'localhost', port, family }) => address(blank, 'sentinel', {
    host, port: port || 26379, family: family ?? options.family, connectTimeout: options.connectTimeout,
    username: options.sentinelUsername, password: options.sentinelPassword, tls: options.sentinelTLS,
  });
  return {
    service: options.name,
    seeds: () => options.sentinels.map(sentinel),
    peer: options.updateSentinels ? (host, port) => sentinel(translate(options.natMap, host, port)) : undefined,
    master(host, port) {
      const tls = options.enableTLSForSentinelMode ? options.tls : undefined;
      const node = { ...options, sentinels: null, path: undefined, tls, ...translate(options.natMap, host, port) };
      return address(blank, 'master', node, database(client));
    },
  };
}

/**
 * Returns the options of a Cluster's startup node.
 * @param {object | string | number} node its options, its URL, its host and port, or its port
 */
function parseNode(node) {
  if (typeof node === 'object') return node;
  if (Number(node)) return { port: Number(node) };
  const { hostname, port, username, password } = new URL(`redis://${String(node).replace(/^(\w+:)?\/\//, '')}`);
  const login = password && { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  return { host: hostname.replace(/^\[|]$/g, ''), port: Number(port || 6379), ...login };
}

/**
 * @param {any} client a Cluster
 * @returns {Driver}
 */
function cluster(client) {
  const { redisOptions, natMap, useSRVRecords } = client.options;
  // A Cluster has no nodes to duplicate while it is not connected.
  const [connected] = client.nodes();
  let blank = connected && blankOf(connected);
  if (!blank) client.once('+node', (/** @type {object} */ node) => { blank = blankOf(node); });
  /** @type {any[]} */
  const startupNodes = useSRVRecords ? [] : client.startupNodes;

  /** Returns the options of each node that the client knows. A startup node may have a login of its own. */
  const knownNodes = () => [
    ...client.nodes().map((/** @type {any} */ node) => node.options),
    ...startupNodes.map(node => ({ host: '127.0.0.1', port: 6379, ...redisOptions, ...parseNode(node) })),
  ];

  /** @type {import('../wire/types').ClusterSettings} */
  const settings = {
    seeds() {
      // With lazyConnect, the first command connects. A failure goes to the client's own listeners.
      if (client.status === 'wait') client.connect().catch(() => {});
      return blank ? knownNodes().map(options => address(blank, 'node', options)) : [];
    },
    node(host, port) {
      const target = translate(natMap, host, port);
      const known = knownNodes().find(options => options.host === target.host && options.port === target.port);
      return address(blank, 'node', known ?? { ...redisOptions, ...target });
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
