'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { LostError, UnavailableError } = require('lualock');
const { behindProxy, eventually, freeze, setUp, warmUp } = require('./harness');

test('the deadline fires while a renewal hangs, and a late 1 revives nothing', async t => {
  const { redis } = await setUp(t);
  const { proxy, client, locker } = await behindProxy(t);
  await warmUp(locker);
  const seen = {};
  const scope = locker.withLock('job', async ({ signal }) => {
    proxy.stall();
    // Timers fire in order, however late.
    await earliestExpiry;
    seen.inTime = signal.aborted;
    proxy.resume();
    await client.ping();
  }, { ttl: 1500 });
  const earliestExpiry = sleep(1500);
  await assert.rejects(scope, LostError);
  assert.ok(seen.inTime);
  assert.equal(await redis.dbSize(), 0);
});

test('a lease counts from its request, less a tenth, even if no timer has run', async t => {
  await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  proxy.onRequest = () => { now += 4000; };

  const granted = await locker.tryAcquire('granted', { ttl: 10_000 });
  now = 8999;
  assert.ok(!granted.signal.aborted);
  now = 9000;
  assert.ok(granted.signal.aborted);

  now = 0;
  const extended = await locker.tryAcquire('extended', { ttl: 10_000 });
  await extended.extend(20_000);
  now = 4000 + 17_999;
  assert.ok(!extended.signal.aborted);
  now = 4000 + 18_000;
  await assert.rejects(extended.release(), LostError);
});

test('grants that come too late are given back', async t => {
  const { redis } = await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  proxy.onRequest = () => freeze(50);
  await assert.rejects(locker.acquire('job', { ttl: 50 }), LostError);
  await eventually('the key goes', async () => await redis.dbSize() === 0);
});

for (const disableOfflineQueue of [false, true]) {
  test(`every call survives a lost reply, with disableOfflineQueue ${disableOfflineQueue}`, async t => {
    const { redis } = await setUp(t);
    const { proxy, locker } = await behindProxy(t, { disableOfflineQueue });
    await warmUp(locker);
    proxy.cutNext();
    const lock = await locker.tryAcquire('job');
    assert.equal(await redis.get('job'), lock.token);
    proxy.cutNext();
    await lock.extend();
    proxy.cutNext();
    await lock.release();
    assert.equal(await redis.dbSize(), 0);
  });
}

test('an acquire that gets no answer is released', async t => {
  const { redis } = await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  proxy.stall();
  await assert.rejects(locker.acquire('job', { timeout: 50, ttl: 60_000, fence: true }), UnavailableError);
  await eventually('it is granted and released', async () =>
    await redis.exists('job:lualock:fence{job}') && !await redis.exists('job'));
});

test('no EVAL follows a release', async t => {
  const { redis } = await setUp(t);
  const { proxy, client, locker } = await behindProxy(t);
  await redis.scriptFlush();
  proxy.stall();
  await assert.rejects(locker.acquire('job', { timeout: 50 }), UnavailableError);
  proxy.resume();
  await client.ping();
  await client.ping();
  assert.equal(proxy.requests.split('\r\nEVAL\r\n').length - 1, 1, 'only the release is sent in full');
  assert.equal(await redis.dbSize(), 0);
});

test('a scope whose release gets no answer keeps its result, and warns', async t => {
  await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  const warned = once(process, 'warning');
  assert.equal(await locker.withLock('job', () => {
    proxy.stall();
    return 'done';
  }), 'done');
  assert.match((await warned)[0].message, /UnavailableError: cannot release lock "job"/);
});
