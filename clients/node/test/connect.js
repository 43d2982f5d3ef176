'use strict';

// Makes a client of node-redis or ioredis, with the library's default settings unless others are given.

function split(address) {
  const colon = address.lastIndexOf(':');
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

function nodeRedis({ createClient, createCluster, createSentinel }, kind, nodes, service, login, settings) {
  if (kind === 'server') return createClient({ ...login, ...settings, socket: { ...nodes[0], ...settings.socket } });
  if (kind === 'cluster') {
    return createCluster({ rootNodes: nodes.map(socket => ({ socket })), defaults: login, ...settings });
  }
  if (!createSentinel) throw Object.assign(new Error('this node-redis has no createSentinel'), { name: 'Unsupported' });
  return createSentinel({ name: service, sentinelRootNodes: nodes, nodeClientOptions: login, ...settings });
}

function ioredis(Redis, kind, nodes, service, login, settings) {
  if (kind === 'cluster') return new Redis.Cluster(nodes, { redisOptions: login, ...settings });
  return new Redis({ ...kind === 'server' ? nodes[0] : { name: service, sentinels: nodes }, ...login, ...settings });
}

/** @param {string} library the name under which package.json installs it */
function create(library, { kind, addresses, service, username, password }, settings = {}) {
  const make = library.startsWith('ioredis') ? ioredis : nodeRedis;
  const client = make(require(library), kind, addresses.map(split), service, { username, password }, settings);
  // Both libraries report every failed dial here. We ignore that, since the calls that it fails report it too.
  return client.on('error', () => {});
}

/** Resolves once the client is connected. Both libraries would try a refused login for ever, so that rejects. */
async function connect(library, deployment, settings) {
  const client = create(library, deployment, settings);
  await new Promise((resolve, reject) => {
    client.on('error', error => /WRONGPASS|NOAUTH/.test(error) && reject(error));
    if (library.startsWith('ioredis')) client.once('ready', resolve);
    else client.connect().then(resolve, reject);
  });
  return client;
}

module.exports = { connect, create };
