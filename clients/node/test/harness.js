'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { Locker } = require('lualock');
const { createClient } = require('./node-redis');

const url = process.env.LUALOCK_TEST_URL;
assert.ok(url, 'set LUALOCK_TEST_URL to a Redis server that the tests may wipe');

const QUEUE = 'job:lualock:queue{job}';

async function connect(t, options = {}) {
  const client = createClient({ url, ...options }).on('error', () => {});
  await client.connect();
  t.after(() => client.isOpen && client.disconnect());
  return client;
}

/** Empties the server. Returns a Locker, and another connection for the test's own commands. */
async function setUp(t) {
  const redis = await connect(t);
  await redis.flushDb();
  return { redis, locker: new Locker(await connect(t)) };
}

/**
 * Returns a Locker behind a proxy. proxy.onRequest may answer 'cut' to drop the next reply with its
 * connection. While proxy.stalled is a promise, replies wait for it.
 */
async function behindProxy(t, options) {
  const target = new URL(url);
  const proxy = { requests: '', open: 0, stalled: undefined, onRequest: () => {} };
  const sockets = [];
  const server = net.createServer({ noDelay: true }, near => {
    const far = net.connect({ host: target.hostname, port: target.port, noDelay: true });
    let cut = false;
    proxy.open++;
    sockets.push(near, far);
    near.on('data', chunk => {
      const request = chunk.toString('latin1');
      proxy.requests += request;
      if (proxy.onRequest(request, near) === 'cut') cut = true;
      far.write(chunk);
    });
    far.on('data', async chunk => {
      await proxy.stalled;
      if (cut) near.destroy();
      else near.write(chunk);
    });
    near.on('error', () => {}).on('close', () => {
      proxy.open--;
      far.end();
    });
    far.on('error', () => near.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  proxy.stall = () => {
    proxy.stalled = new Promise(resolve => { proxy.resume = resolve; });
  };
  proxy.cutNext = () => {
    proxy.onRequest = () => {
      proxy.onRequest = () => {};
      return 'cut';
    };
  };
  const address = Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` });
  const client = await connect(t, { url: address.href, ...options });
  t.after(() => {
    server.close();
    sockets.forEach(socket => socket.destroy());
  });
  return { proxy, client, locker: new Locker(client) };
}

async function eventually(what, condition) {
  // Some tests stop performance.now().
  const giveUpAt = process.uptime() + 20;
  while (!await condition()) {
    assert.ok(process.uptime() < giveUpAt, `never happened: ${what}`);
    await sleep(5);
  }
}

const aborted = signal => eventually('the signal aborts', () => signal.aborted);

/** Waits until the queue mentions the text, such as a waiter's label. */
function inQueue(redis, text) {
  return eventually(`${text} is in the queue`, async () => JSON.stringify(await redis.hGetAll(QUEUE)).includes(text));
}

/** Has the server load the scripts, so that each call is one request. */
async function warmUp(locker) {
  const lock = await locker.tryAcquire('warm-up');
  await lock.extend();
  await lock.release();
}

/** Blocks the event loop, as a long computation does. */
function freeze(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

module.exports = { QUEUE, aborted, behindProxy, connect, eventually, freeze, inQueue, setUp, warmUp };
