'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Locker } = require('lualock');
const { behindProxy, collectWarnings, eventually, listening, setUp, warmUp } = require('./harness');

test('10,000 waiters for one name are served in order, and at most 1,024 of them ask the server', async t => {
  const { locker } = await setUp(t);
  await warmUp(locker);
  const holder = await locker.tryAcquire('job');
  const order = [];
  const turns = Array.from({ length: 10_000 }, (_, i) => locker.withLock('job', () => order.push(i)));
  await eventually('the waiters have places', async () => (await locker.inspect('job')).waiters >= 1024);
  // This one runs out of time without ever asking, and still learns who holds the lock.
  const held = { name: 'HeldError', holder: Buffer.from(holder.token) };
  await assert.rejects(locker.acquire('job', { timeout: 50 }), held);
  assert.equal((await locker.inspect('job')).waiters, 1024);
  await Promise.all([holder.release(), ...turns]);
  assert.deepEqual(order, turns.map((_, i) => i));
});

test('a release goes ahead of the acquires that are waiting to be sent', async t => {
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  const lock = await locker.tryAcquire('job');
  proxy.requests = '';
  await Promise.all([...Array.from({ length: 2000 }, (_, i) => locker.tryAcquire(`new ${i}`)), lock.release()]);
  assert.ok(proxy.requests.indexOf(lock.token) < proxy.requests.indexOf('new 600'));
});

test('a script that the server forgot is sent in full once, however many calls miss it', async t => {
  const { redis, proxy, locker } = await behindProxy(t);
  await redis.scriptFlush();
  await Promise.all(Array.from({ length: 1000 }, (_, i) => locker.tryAcquire(`job ${i}`)));
  assert.equal(proxy.requests.match(/\nEVAL\r/gi).length, 1);
});

test('all Lockers of a client share one subscription, which goes after the last waiter', async t => {
  const { redis, proxy, client, locker } = await behindProxy(t);
  const warnings = collectWarnings(t);
  const holder = await locker.acquire('job');
  const before = proxy.sockets.size;
  const turns = Array.from({ length: 50 }, () => new Locker(client).withLock('job', () => {}));
  await listening(redis);
  assert.equal(proxy.sockets.size, before + 1);
  await Promise.all([holder.release(), ...turns]);
  await eventually('the subscription ends', () => proxy.sockets.size === before);
  assert.deepEqual(warnings, []);
});
