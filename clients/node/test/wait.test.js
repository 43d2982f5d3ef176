'use strict';

const assert = require('node:assert/strict');
const { getEventListeners } = require('node:events');
const { test } = require('node:test');
const { HeldError, Locker } = require('lualock');
const { companion, scripts } = require('../src/scripts');
const { QUEUE, behindProxy, connect, eventually, inQueue, setUp } = require('./harness');

const CHANNEL = /lualock:[\da-f-]{36}/;

/** Waits until a waiter's place names its channel. */
function listening(redis) {
  return eventually('the waiter listens', async () => CHANNEL.test(JSON.stringify(await redis.hGetAll(QUEUE))));
}

async function restrictedLocker(t, redis, ...rules) {
  await redis.sendCommand(['ACL', 'SETUSER', 'lualock-test', 'reset', 'on', '>secret', '+@all', ...rules]);
  const client = await connect(t, { username: 'lualock-test', password: 'secret' });
  return { client, locker: new Locker(client) };
}

test('waiters are served in order, and a newcomer cannot jump in', async t => {
  const { redis, locker } = await setUp(t);
  const first = await locker.tryAcquire('job');
  const labels = ['waiter-a', 'waiter-b', 'waiter-c', 'waiter-d'];
  const order = [];
  const turns = [];
  for (const label of labels) {
    turns.push(locker.withLock('job', () => order.push(label), { label }));
    await inQueue(redis, label);
  }
  await Promise.all([first.release(), assert.rejects(locker.tryAcquire('job'), HeldError), ...turns]);
  assert.deepEqual(order, labels);
  assert.equal(await redis.dbSize(), 0);
});

test('a message wakes a waiter, which confirms it and gets its whole TTL', async t => {
  const { redis, locker } = await setUp(t);
  // With the clock stopped no pause ever ends, so only a message can wake the waiter.
  t.mock.method(performance, 'now', () => 0);
  const first = await locker.tryAcquire('job');
  let second;
  const cancel = new AbortController();
  t.after(() => cancel.abort());
  locker.acquire('job', { signal: cancel.signal }).then(lock => { second = lock; }, () => {});
  await listening(redis);
  await first.release();
  await eventually('the waiter wakes', () => second);
  assert.ok(await redis.pTTL('job') > 20_000);
  assert.deepEqual(getEventListeners(cancel.signal, 'abort'), []);
});

test('a waiter that misses its message looks within a third of its TTL, and keeps its turn', async t => {
  const { redis, locker } = await setUp(t);
  let now = 0;
  t.mock.method(performance, 'now', () => now);
  const client = await connect(t);
  const deaf = client.duplicate();
  const subscribe = deaf.subscribe.bind(deaf);
  deaf.subscribe = channel => subscribe(channel, () => {});
  client.duplicate = () => deaf;
  const cancel = new AbortController();
  t.after(() => cancel.abort());

  const holder = await locker.tryAcquire('job');
  let first;
  new Locker(client).acquire('job', { ttl: 2700, signal: cancel.signal }).then(lock => { first = lock; }, () => {});
  await listening(redis);
  locker.acquire('job', { label: 'second', signal: cancel.signal }).catch(() => {});
  await inQueue(redis, 'second');
  // Replies come in order, so after this one the first waiter has begun its pause.
  await client.ping();
  await holder.release();
  now = 900;
  await eventually('the first waiter looks', () => first);
  assert.equal(await redis.get('job'), first.token);
});

test('a waiter with the shortest TTL looks only every 20 ms', async t => {
  const { redis } = await setUp(t);
  const client = await connect(t);
  await redis.set('job', 'holder');
  const sent = t.mock.method(client, 'sendCommand');
  await assert.rejects(new Locker(client).acquire('job', { ttl: 10, timeout: 1000 }));
  const looks = sent.mock.calls.filter(call => call.arguments[0][0] === 'EVALSHA').length;
  // Besides one for each pause, there are the first look, one once subscribed, and the release.
  assert.ok(looks <= 1000 / 20 + 3, `${looks} looks`);
});

test('contending scopes lose no update', async t => {
  const { redis, locker } = await setUp(t);
  await Promise.all([locker, locker, new Locker(redis), new Locker(redis)].map(async each => {
    for (let round = 0; round < 25; round++) {
      await each.withLock('job', async () => redis.set('counter', String(Number(await redis.get('counter')) + 1)));
    }
  }));
  assert.equal(await redis.get('counter'), '100');
});

test('a waiter that times out names the holder, and leaves the queue', async t => {
  const { redis, locker } = await setUp(t);
  const { token } = await locker.tryAcquire('job');
  await assert.rejects(locker.acquire('job', { timeout: 500 }), { name: 'HeldError', holder: Buffer.from(token) });
  assert.equal(await redis.exists(QUEUE), 0);
});

test('a cancelled waiter passes on a lock that was just handed to it', async t => {
  const { redis, locker } = await setUp(t);
  const first = await locker.tryAcquire('job');
  const cancel = new AbortController();
  const waiting = locker.acquire('job', { label: 'cancelled', signal: cancel.signal });
  await inQueue(redis, 'cancelled');
  const released = first.release();
  cancel.abort(new Error('enough'));
  await assert.rejects(waiting, /enough/);
  await released;
  assert.equal(await redis.dbSize(), 0);
  await assert.rejects(locker.acquire('job', { signal: cancel.signal }), /enough/);
});

test('a wait longer than the TTL ends in a good lock when the holder expires', async t => {
  const { redis, locker } = await setUp(t);
  await redis.set('job', 'another library', { PX: 1200 });
  await (await locker.acquire('job', { ttl: 1000 })).release();
});

test('a try works through any number of dead waiters', async t => {
  const { redis, locker } = await setUp(t);
  const keys = [Buffer.from('job'), companion(Buffer.from('job'), 'queue')];
  const join = (token, place) => scripts.acquire.run(redis, keys, [token, '60000', '', place]);
  await redis.set('job', 'holder');
  await join('keeps the queue alive', '60000');
  await Promise.all(Array.from({ length: 1000 }, (_, i) => join(`dead ${i}`, '200')));
  await scripts.release.run(redis, keys, ['keeps the queue alive']);
  await redis.set('places', '', { PX: 200 });
  await eventually('the places run out', async () => !await redis.exists('places'));
  await redis.del('job');
  await (await locker.tryAcquire('job')).release();
});

test('all waiters share one extra connection, which goes after them', async t => {
  const { redis } = await setUp(t);
  const { proxy, client, locker } = await behindProxy(t);
  const first = await locker.acquire('job');
  assert.equal(proxy.open, 1);
  const turns = Array.from({ length: 50 }, () => locker.withLock('job', () => {}));
  await listening(redis);
  assert.equal(await client.ping(), 'PONG');
  assert.equal(proxy.open, 2);
  await Promise.all([first.release(), ...turns]);
  await eventually('the subscriber closes', () => proxy.open === 1);
});

test('a waiter outlives its subscriber', async t => {
  const { redis } = await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  let subscriber;
  proxy.onRequest = (request, socket) => {
    if (/\r\nsubscribe\r\n/i.test(request)) subscriber = socket;
  };
  const first = await locker.acquire('job');
  const waiting = locker.acquire('job');
  await listening(redis);
  subscriber.destroy();
  await first.release();
  await (await waiting).release();
  await eventually('only the connection is left', () => proxy.open === 1);
});

for (const [denied, rules] of Object.entries({
  'pub/sub': ['~*', '-@pubsub'],
  'the queue': ['~job', '~job:lualock:fence*'],
})) {
  test(`waiting and fences work where ${denied} is denied`, async t => {
    const { redis } = await setUp(t);
    const { client, locker } = await restrictedLocker(t, redis, ...rules);
    const first = await locker.tryAcquire('job', { fence: true });
    const sent = t.mock.method(client, 'sendCommand');
    const waiting = locker.acquire('job', { fence: true });
    await eventually('the waiter polls', () => sent.mock.callCount() > 3);
    await first.release();
    const second = await waiting;
    assert.ok(second.fence > first.fence);
    await second.release();
  });
}

test('a denied name or fence key fails the wait at once', async t => {
  const { redis } = await setUp(t);
  const { locker } = await restrictedLocker(t, redis, '~job');
  await assert.rejects(locker.acquire('other'), /NOPERM/);
  await assert.rejects(locker.acquire('job', { fence: true }), /NOPERM/);
  assert.equal(await redis.dbSize(), 0);
});
