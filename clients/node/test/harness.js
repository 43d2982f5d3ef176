'use strict';

const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { Locker } = require('lualock');
const { connect: connectTo } = require('./connect');

const url = process.env.LUALOCK_TEST_URL;
assert.ok(url, 'set LUALOCK_TEST_URL to a Redis server that the tests may wipe');
const server = { kind: 'server', addresses: [new URL(url).host] };

/** The library under test, by the name under which package.json installs it. */
const library = process.env.LUALOCK_TEST_LIBRARY ?? 'redis';
const isIoredis = library.startsWith('ioredis');

const QUEUE = 'job:lualock:queue{job}';

async function close(client) {
  if (client.isOpen !== false) await (client.destroy ? client.destroy() : client.disconnect());
}

/** Returns a connected client of the library under test, which is closed after the test. */
async function connect(t, settings, deployment = server, name = library) {
  const client = await connectTo(name, deployment, settings);
  t.after(() => close(client));
  return client;
}

/** Returns a client for the test's own commands. */
const connectAdmin = (t, settings, deployment) => connect(t, settings, deployment, 'redis-oldest');

/** Empties the server. Returns a Locker with its client, and another client for the test's own commands. */
async function setUp(t, settings) {
  const redis = await connectAdmin(t);
  await redis.flushAll();
  const client = await connect(t, settings);
  return { redis, client, locker: new Locker(client) };
}

/** Listens on a loopback port until the test ends, and returns its address. */
async function listen(t, onConnection) {
  const sockets = new Set();
  const listener = net.createServer({ noDelay: true }, socket => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    onConnection(socket);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const cut = () => sockets.forEach(socket => socket.destroy());
  t.after(() => {
    listener.close();
    cut();
  });
  const { port } = listener.address();
  return { host: '127.0.0.1', port, address: `127.0.0.1:${port}`, listener, sockets, cut };
}

/**
 * Starts a proxy that records every request. onRequest may answer 'cut' to drop the next reply with its connection,
 * a reply of its own, or a promise that holds the connection's requests back. While `down` is set, the proxy hangs up
 * on every new connection.
 */
async function startProxy(t, target = server.addresses[0]) {
  const { hostname, port } = new URL(`redis://${target}`);
  const proxy = { requests: '', down: false, onRequest: () => {} };
  return Object.assign(proxy, await listen(t, near => {
    if (proxy.down) {
      near.destroy();
      return;
    }
    const far = net.connect({ host: hostname, port, noDelay: true });
    let cut = false;
    near.on('close', () => far.end()).on('data', chunk => {
      const request = chunk.toString('latin1');
      proxy.requests += request;
      const action = proxy.onRequest(request, near);
      cut ||= action === 'cut';
      if (action instanceof Promise) {
        far.cork();
        action.then(() => far.uncork());
      }
      if (!action || cut || action instanceof Promise) far.write(chunk);
      else near.write(action);
    });
    far.on('error', () => near.destroy()).on('end', () => near.end());
    far.on('data', chunk => cut ? near.destroy() : near.write(chunk));
  }));
}

/** Empties the server, and returns a Locker behind a proxy. */
async function behindProxy(t, settings) {
  const redis = await connectAdmin(t);
  await redis.flushAll();
  const proxy = await startProxy(t);
  const client = await connect(t, settings, { kind: 'server', addresses: [proxy.address] });
  return { redis, proxy, client, locker: new Locker(client) };
}

async function eventually(what, condition, limit = 20_000) {
  const giveUpAt = performance.now() + limit;
  while (!await condition()) {
    assert.ok(performance.now() < giveUpAt, `never happened: ${what}`);
    await sleep(5);
  }
}

/** Waits until a waiter's place names its channel. */
function listening(redis) {
  const names = async () => /lualock:[\da-f-]{36}/.test(JSON.stringify(await redis.hGetAll(QUEUE)));
  return eventually('the waiter listens', names);
}

/** Has the server load the scripts, so that each call is one request. */
async function warmUp(locker) {
  const lock = await locker.tryAcquire('warm-up');
  await lock.extend();
  await lock.release();
}

/** Returns a list to which the process's warnings are added until the test ends. */
function collectWarnings(t) {
  const warnings = [];
  const collect = warning => warnings.push(`${warning.name}: ${warning.message}`);
  process.on('warning', collect);
  t.after(() => process.off('warning', collect));
  return warnings;
}

/** Runs Node in this directory. Resolves with what it printed, once it has ended by itself and without an error. */
async function runNode(t, args, env) {
  const child = spawn(process.execPath, args, { cwd: __dirname, env: { ...process.env, ...env }, timeout: 60_000 });
  t.after(() => child.kill());
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) child[name].on('data', chunk => { output[name] += chunk; });
  assert.deepEqual(await once(child, 'close'), [0, null], output.stdout + output.stderr);
  return output.stdout.trim();
}

module.exports = {
  QUEUE, behindProxy, close, collectWarnings, connect, connectAdmin, eventually, isIoredis, library, listen, listening,
  runNode, server, setUp, startProxy, url, warmUp,
};
