'use strict';

// The user's settings on a real deployment whose servers all ask for a client certificate.
// clients/node_test.go starts it, and describes it in LUALOCK_TEST_DEPLOYMENT.

const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { test } = require('node:test');
const { Locker } = require('lualock');
const { create } = require('../connect');
const { close, connect, connectAdmin, eventually, isIoredis, library, runNode, startProxy } = require('../harness');

const deployment = JSON.parse(process.env.LUALOCK_TEST_DEPLOYMENT);
const { kind, dataAddresses, sentinelPassword } = deployment;
const tls = Object.fromEntries(['ca', 'cert', 'key'].map(part => [part, readFileSync(deployment[part], 'utf8')]));
const socket = { tls: true, ...tls };

/** Returns settings that read from replicas, and change what a command sends and gets back. */
function settings(addressMap) {
  if (isIoredis) {
    const redisOptions = { tls, keyPrefix: 'app:', stringNumbers: true };
    return {
      server: redisOptions,
      cluster: { redisOptions, natMap: addressMap, scaleReads: 'slave', enableAutoPipelining: true },
      sentinel: {
        ...redisOptions, natMap: addressMap, role: 'slave', enableTLSForSentinelMode: true, sentinelTLS: tls,
        sentinelPassword,
      },
    }[kind];
  }
  const common = { keyPrefix: 'app:', nodeAddressMap: addressMap, commandOptions: { typeMapping: { 58: String } } };
  return {
    server: { ...common, socket },
    cluster: { ...common, defaults: { socket }, useReplicas: true, minimizeConnections: true },
    sentinel: {
      ...common, nodeClientOptions: { socket }, sentinelClientOptions: { socket, password: sentinelPassword },
      replicaPoolSize: 1,
    },
  }[kind];
}

/** Returns a client for each data server. */
function connectToEach(t) {
  const connectTo = address => connectAdmin(t, { socket }, { kind: 'server', addresses: [address] });
  return Promise.all(dataAddresses.map(connectTo));
}

const isSubscribed = async node => (await node.pubSubChannels('lualock:*')).length > 0;

async function handOff(locker, name) {
  const first = await locker.tryAcquire(name, { fence: true });
  const waiting = locker.acquire(name, { fence: true });
  await eventually('the waiter has a place', async () => (await locker.inspect(name)).waiters === 1);
  await first.release();
  const second = await waiting;
  assert.ok(second.fence > first.fence);
  await second.release();
}

test('locks are handed off on every master, and our connections go with the client', async t => {
  const nodes = await connectToEach(t);
  const client = await connect(t, settings(), deployment);
  const locker = new Locker(client);
  for (const name of ['a', 'b', 'c']) await handOff(locker, name);
  await close(client);
  await eventually('calls fail', () => locker.inspect('a').then(() => false, error => /closed/.test(error)));
  for (const node of nodes) {
    const ranScripts = async () => /cmd=eval/.test(await node.sendCommand(['CLIENT', 'LIST']));
    await eventually('they go', async () => !await ranScripts() && !await isSubscribed(node), 5000);
  }
});

test('a Locker can be made before its client connects', async t => {
  const client = create(library, deployment, { ...settings(), lazyConnect: true });
  const locker = new Locker(client);
  t.after(() => close(client));
  if (!isIoredis) await client.connect();
  await handOff(locker, 'early');
});

test('the process ends once the client is closed', async t => {
  const program = `
    const { Locker } = require('lualock');
    require('./connect').connect(...${JSON.stringify([library, deployment, settings()])}).then(async client => {
      const locker = new Locker(client);
      await locker.acquire('exit', { ttl: 200 });
      await locker.withLock('exit', () => console.log('done'));
      await (client.close ? client.close() : client.quit());
      setTimeout(() => console.log('lingered'), 2500).unref();
    });
  `;
  assert.equal(await runNode(t, ['-e', program]), 'done');
});

if (isIoredis) {
  test('a certificate that is not trusted fails a wait at once', async t => {
    const only = { kind: 'server', addresses: [dataAddresses[0]] };
    const client = create(library, only, { lazyConnect: true, tls: { ...tls, ca: undefined } });
    t.after(() => close(client));
    await assert.rejects(new Locker(client).acquire('job'), /certificate/);
  });
}

if (kind !== 'server') {
  test('announced addresses are translated by the address map', async t => {
    const proxies = await Promise.all(dataAddresses.map(address => startProxy(t, address)));
    const map = Object.fromEntries(proxies.map(({ host, port }, i) => [dataAddresses[i], { host, port }]));
    const locker = new Locker(await connect(t, settings(map), deployment));
    const lock = await locker.tryAcquire('mapped');
    const sent = () => proxies.reduce((sum, { requests }) => sum + requests.length, 0);
    const before = sent();
    await locker.inspect('x'.repeat(4000));
    assert.ok(sent() - before > 3 * 4000, 'the request went through a proxy');
    await lock.release();
  });
}

if (kind === 'cluster') {
  test('the subscription leaves a node that is no longer a master', async t => {
    const nodes = await connectToEach(t);
    const locker = new Locker(await connect(t, settings(), deployment));
    const subscribedNode = async () => (await Promise.all(nodes.map(isSubscribed))).indexOf(true);
    await eventually('earlier subscriptions end', async () => await subscribedNode() < 0);
    const holder = await locker.tryAcquire('moved', { ttl: 60_000 });
    const waiting = locker.acquire('moved');
    await eventually('it subscribes', async () => await subscribedNode() >= 0);
    const old = await subscribedNode();

    const roles = await Promise.all(nodes.map(node => node.sendCommand(['ROLE'])));
    const heir = nodes[roles.findIndex(([, host, port]) => `${host}:${port}` === dataAddresses[old])];
    await heir.sendCommand(['CLUSTER', 'FAILOVER']);
    await eventually('the subscription moves', async () => await isSubscribed(heir) && !await isSubscribed(nodes[old]));
    await holder.release();
    await (await waiting).release();
  });
}
