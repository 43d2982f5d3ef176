'use strict';

// What a Node program sees of a lock: its arguments, errors, signals and scopes.

const assert = require('node:assert/strict');
const { getEventListeners, once } = require('node:events');
const { test } = require('node:test');
const { HeldError, InvalidError, Locker, LostError } = require('lualock');
const { behindProxy, collectWarnings, connect, eventually, listening, setUp, url, warmUp } = require('./harness');

test('names and holders are bytes, and are escaped in messages', async t => {
  const { redis, locker } = await setUp(t);
  const name = Buffer.from([0, 0xff, 0x20, 0x1b, 0xc2, 0x9b]);
  const holder = Buffer.from([0xfe, 0xff, 0x0a]);
  await redis.set(name, holder);
  await assert.rejects(locker.tryAcquire(new Uint8Array(name)), error => {
    assert.ok(error instanceof HeldError);
    assert.deepEqual([error.holder, error.remaining], [holder, Infinity]);
    assert.doesNotMatch(error.message, /\p{C}/u);
    return true;
  });
  const state = { shared: false, waiters: 0, holders: [{ token: holder, remaining: Infinity }] };
  assert.deepEqual(await locker.inspect(name), state);
});

test('bad arguments are refused before anything is sent', async t => {
  const { proxy, locker } = await behindProxy(t);
  const lock = await locker.tryAcquire('x'.repeat(4096), { label: 'é'.repeat(128), maxHold: 60_000 });
  proxy.requests = '';
  const bytes = new ArrayBuffer(2);
  const notBytes = [42, undefined, ['job'], bytes, new DataView(bytes), new Uint16Array(bytes)];
  for (const name of ['', 'é'.repeat(2049), '\ud800', ...notBytes]) {
    await assert.rejects(locker.acquire(name), InvalidError);
    await assert.rejects(locker.inspect(name), InvalidError);
  }
  for (const options of [
    null, 5000, [], new Map(), AbortSignal.abort(), { tll: 1000 }, { ttl: 9 }, { ttl: 2_592_000_001 }, { ttl: NaN },
    { ttl: '1000' }, { ttl: 1000n }, { label: 'a\n' }, { label: '\u202e' }, { label: 'é'.repeat(129) }, { fence: 1 },
    { timeout: -1 }, { timeout: null }, { signal: {} }, { shared: 1 }, { semaphore: 0 }, { semaphore: 1.5 },
    { semaphore: 2 ** 31 }, { semaphore: 2, shared: false }, { shared: true, fence: true },
    { semaphore: 2, minHold: 1 }, { minHold: -1 }, { minHold: Infinity }, { maxHold: 9 }, { maxHold: NaN },
    { minHold: 20, maxHold: 10 },
  ]) {
    await assert.rejects(locker.acquire('job', options), InvalidError);
  }
  await assert.rejects(locker.tryAcquire('job', { timeout: 5 }), InvalidError);
  await assert.rejects(locker.withLock('job', {}), InvalidError);
  for (const ttl of [0, null, 60_001]) await assert.rejects(lock.extend(ttl), InvalidError);
  assert.equal(proxy.requests, '');
});

test('anything but a client is refused', () => {
  const { createClientPool, createMultiDbClient } = require('redis');
  const legacy = require('redis-oldest').createClient({ url, legacyMode: true });
  const multiDb = createMultiDbClient({ databases: [{ options: { url } }] }).client;
  for (const client of [undefined, url, {}, legacy, createClientPool({ url }), multiDb]) {
    assert.throws(() => new Locker(client), InvalidError);
  }
});

test('a released lock has an aborted signal, repeats its answer, and cannot be extended', async t => {
  const { locker } = await setUp(t);
  for (const readsSignalFirst of [true, false]) {
    const lock = await locker.tryAcquire('job');
    if (readsSignalFirst) assert.ok(!lock.signal.aborted);
    await lock.release();
    await lock.release();
    assert.equal(lock.signal.reason.name, 'AbortError');
    await assert.rejects(lock.extend(), LostError);
  }
});

test('a signal that was kept reports a loss at its first check', async t => {
  const { locker } = await setUp(t);
  const now = performance.now.bind(performance);
  let skipped = 0;
  t.mock.method(performance, 'now', () => now() + skipped);
  const checks = [
    signal => assert.ok(signal.aborted),
    signal => assert.ok(signal.reason instanceof LostError),
    signal => assert.throws(() => signal.throwIfAborted(), LostError),
  ];
  for (const [index, check] of checks.entries()) {
    const { signal } = await locker.tryAcquire(`job ${index}`);
    signal.throwIfAborted();
    skipped += 27_000;
    check(signal);
  }
});

test('times of up to 30 days overflow no timer', async t => {
  const { redis, locker } = await setUp(t);
  const warnings = collectWarnings(t);
  const lock = await locker.acquire('job', { timeout: 2 ** 40 });
  await lock.extend(2_592_000_000);
  assert.ok(await redis.pTTL('job') > 2 ** 31);
  await lock.release();
  assert.deepEqual(warnings, []);
});

test('a scope releases when its work throws', async t => {
  const { redis, locker } = await setUp(t);
  const failure = new Error('failed');
  await assert.rejects(locker.withLock('job', () => { throw failure; }), error => error === failure);
  assert.equal(await redis.dbSize(), 0);
});

test("a scope reports a loss, with the work's own error as its cause", async t => {
  const { redis, locker } = await setUp(t);
  const failure = new Error('stopped');
  await assert.rejects(locker.withLock('job', async ({ signal }) => {
    await Promise.all([once(signal, 'abort'), redis.del('job')]);
    assert.match(signal.reason.message, /key is gone/);
    throw failure;
  }, { ttl: 1500 }), error => error instanceof LostError && error.cause === failure);
});

test('a scope does not start if the work of another has used up its lease', async t => {
  const { redis, locker } = await setUp(t);
  await warmUp(locker);
  const now = performance.now.bind(performance);
  let skipped = 0;
  t.mock.method(performance, 'now', () => now() + skipped);
  const startedLost = [];
  await Promise.allSettled(['a', 'b', 'c'].map(name => locker.withLock(name, ({ signal }) => {
    startedLost.push(signal.aborted);
    skipped += 1000;
  }, { ttl: 1000 })));
  assert.deepEqual([new Set(startedLost), await redis.dbSize()], [new Set([false]), 0]);
});

test('a scope whose release fails keeps its result, and warns', async t => {
  const { proxy, locker } = await behindProxy(t);
  const warnings = collectWarnings(t);
  assert.equal(await locker.withLock('job', () => {
    proxy.onRequest = () => '-ERR not today\r\n';
    return 'done';
  }), 'done');
  await eventually('it warns', () => warnings.length > 0);
  assert.match(warnings.join(), /^LualockWarning: a lock is left to expire: .*not today$/);
});

test('any number of waits share one listener on a signal, reject with its reason, and leave none', async t => {
  const { redis, locker } = await setUp(t);
  const warnings = collectWarnings(t);
  const holder = await locker.tryAcquire('job');
  const cancel = new AbortController();
  const { signal } = cancel;
  await Promise.all(Array.from({ length: 50 }, (_, i) => locker.withLock(`free ${i}`, () => {}, { signal })));
  assert.equal(getEventListeners(signal, 'abort').length, 0);

  const waits = Array.from({ length: 50 }, () => assert.rejects(locker.acquire('job', { signal }), /enough/));
  await listening(redis);
  assert.equal(getEventListeners(signal, 'abort').length, 1);
  cancel.abort(new Error('enough'));
  await Promise.all([...waits, assert.rejects(locker.acquire('job', { signal }), /enough/)]);
  await holder.release();
  assert.deepEqual([await redis.dbSize(), getEventListeners(signal, 'abort'), warnings], [0, [], []]);
});

test('where the queue and pub/sub are denied, each gets one warning', async t => {
  const { redis, proxy, locker } = await behindProxy(t);
  const warnings = collectWarnings(t);
  await redis.mSet({ 'job': 'holder', 'other': 'holder', 'other:lualock:queue{other}': 'no queue' });
  proxy.onRequest = request => /\nsubscribe\r/i.test(request) && '-NOPERM no channels\r\n';
  for (const name of ['job', 'other', 'job', 'other']) {
    await assert.rejects(locker.acquire(name, { timeout: 500 }), HeldError);
  }
  assert.deepEqual(warnings.sort(), [
    'LualockWarning: cannot subscribe to hand-offs, so waiters poll: NOPERM no channels',
    'LualockWarning: cannot use a lock\'s queue, so its waiters poll in no order: "other"',
  ]);
});

test('a free name takes one request, which asks for the brief reply if the hold is exclusive', async t => {
  const { redis, proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  for (const options of [{}, { timeout: 0 }, { fence: true }, { shared: true }, { semaphore: 2 }]) {
    proxy.requests = '';
    const lock = await locker.acquire('job', options);
    assert.equal(proxy.requests.match(/^\*\d+\r$/gm).length, 1);
    assert.equal(proxy.requests.includes('\nbrief\r'), !options.shared && !options.semaphore);
    assert.equal(typeof lock.fence, options.fence ? 'number' : 'undefined');
    await lock.release();
    assert.equal(await redis.exists('job'), 0);
  }
});

test('a new waiter does not pass the queue when the key has just gone', async t => {
  const { redis, locker } = await setUp(t);
  const newcomer = new Locker(await connect(t));
  await warmUp(newcomer);
  await redis.set('job', 'holder');
  const order = [];
  const first = locker.withLock('job', () => order.push('first'));
  await listening(redis);
  // As when a lease expires, there is no hand-off and no message.
  await redis.del('job');
  await Promise.all([first, newcomer.withLock('job', () => order.push('newcomer'))]);
  assert.deepEqual(order, ['first', 'newcomer']);
});
