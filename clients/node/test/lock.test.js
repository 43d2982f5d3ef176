'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { HeldError, InvalidError, Locker, LostError } = require('lualock');
const { createClient, createCluster } = require('./node-redis');
const { aborted, behindProxy, eventually, setUp } = require('./harness');

test('import finds the same names as require', async () => {
  const imported = await import('lualock');
  for (const [name, value] of Object.entries(require('lualock'))) assert.equal(imported[name], value);
});

test('a hold is a version 7 UUID and its label at the name, for 30 s', async t => {
  const { redis, locker } = await setUp(t);
  const before = Date.now();
  const lock = await locker.tryAcquire('job', { label: 'nightly 报表' });
  assert.match(lock.token, /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12} nightly 报表$/);
  const time = parseInt(lock.token.slice(0, 13).replace('-', ''), 16);
  assert.ok(time >= before && time <= Date.now());
  assert.equal(await redis.get('job'), lock.token);
  const ttl = await redis.pTTL('job');
  assert.ok(ttl > 20_000 && ttl <= 30_000);
  assert.equal(lock.fence, undefined);

  await lock.release();
  await lock.release();
  assert.ok(lock.signal.aborted && !(lock.signal.reason instanceof LostError));
  await assert.rejects(lock.extend(), LostError);
  assert.equal(await redis.dbSize(), 0);
});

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
  await redis.del(name);
  const lock = await locker.tryAcquire(name);
  assert.equal(await redis.get(name), lock.token);
  await lock.extend();
  await lock.release();
});

test('bad arguments are refused before anything is sent', async t => {
  await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  const lock = await locker.tryAcquire('x'.repeat(4096), { label: 'é'.repeat(128) });
  proxy.requests = '';
  for (const name of ['', 'é'.repeat(2049), '\ud800', 42, undefined]) {
    await assert.rejects(locker.acquire(name), InvalidError);
  }
  for (const options of [
    null, 5000, { tll: 1000 }, { ttl: 9 }, { ttl: 2_592_000_001 }, { ttl: NaN }, { ttl: '1000' }, { label: 'a\n' },
    { label: '\u202e' }, { label: 'é'.repeat(129) }, { fence: 1 }, { timeout: -1 }, { signal: {} },
  ]) {
    await assert.rejects(locker.acquire('job', options), InvalidError);
  }
  await assert.rejects(locker.tryAcquire('job', { timeout: 5 }), InvalidError);
  await assert.rejects(locker.withLock('job', {}), InvalidError);
  await assert.rejects(lock.extend(0), InvalidError);
  assert.equal(proxy.requests, '');
});

test('a connection of the wrong kind is refused, and a closed one fails at once', async () => {
  const url = process.env.LUALOCK_TEST_URL;
  for (const connection of [undefined, url, createCluster({ rootNodes: [{ url }] })]) {
    assert.throws(() => new Locker(connection), InvalidError);
  }
  await assert.rejects(new Locker(createClient({ url })).acquire('job'), /closed/);
});

test('fences rise', async t => {
  const { locker } = await setUp(t);
  const next = () => locker.withLock('job', lock => lock.fence, { fence: true });
  const [first, second] = [await next(), await next()];
  assert.ok(Number.isSafeInteger(first) && second > first);
});

test('a former holder cannot touch its successor', async t => {
  const { redis, locker } = await setUp(t);
  for (const verb of ['extend', 'release']) {
    const lock = await locker.tryAcquire(verb);
    await redis.set(verb, 'successor');
    await assert.rejects(lock[verb](), LostError);
    await assert.rejects(lock.release(), LostError);
    assert.ok(lock.signal.aborted);
    assert.deepEqual([await redis.get(verb), await redis.pTTL(verb)], ['successor', -1]);
  }
});

test('a fixed lease ends, and an extension of up to 30 days puts that off', async t => {
  const { redis, locker } = await setUp(t);
  const warnings = [];
  process.on('warning', warning => warnings.push(warning.name));
  const extended = await locker.tryAcquire('extended', { ttl: 1000 });
  await extended.extend(2_592_000_000);
  await extended.extend(10);
  const fixed = await locker.tryAcquire('fixed', { ttl: 1000 });
  await aborted(fixed.signal);
  assert.ok(fixed.signal.reason instanceof LostError);
  assert.ok(await redis.pTTL('extended') > 2 ** 31);
  await extended.release();
  assert.ok(!warnings.includes('TimeoutOverflowWarning'));
});

test('a scope outlives its TTL, a script flush and a cut connection', async t => {
  const { redis } = await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  const result = await locker.withLock('job', async () => {
    await redis.set('one TTL', '', { PX: 1500 });
    await redis.scriptFlush();
    proxy.cutNext();
    await eventually('a TTL passes', async () => !await redis.exists('one TTL'));
    return 'done';
  }, { ttl: 1500 });
  assert.equal(result, 'done');
  assert.equal(await redis.dbSize(), 0);
});

test('a scope releases when its work throws', async t => {
  const { redis, locker } = await setUp(t);
  const failure = new Error('failed');
  await assert.rejects(locker.withLock('job', () => { throw failure; }), error => error === failure);
  assert.equal(await redis.dbSize(), 0);
});

test('a scope reports a loss, whether or not its work noticed', async t => {
  const { redis, locker } = await setUp(t);
  await assert.rejects(locker.withLock('job', () => redis.del('job')), LostError);
  const failure = new Error('stopped');
  await assert.rejects(locker.withLock('job', async ({ signal }) => {
    await redis.del('job');
    await aborted(signal);
    assert.match(signal.reason.message, /key is gone/);
    throw failure;
  }, { ttl: 1500 }), error => error instanceof LostError && error.cause === failure);
});
