'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { test } = require('node:test');
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');
const { Locker, LostError, UnavailableError } = require('lualock');
const { behindProxy, connect, eventually, freeze, setUp, warmUp } = require('./harness');

/** Lets a test move each clock. While the host is suspended, only the wall clock moves. */
function skewClocks(t) {
  const skew = { monotonic: 0, wall: 0 };
  const [monotonic, wall] = [performance.now.bind(performance), Date.now];
  t.mock.method(performance, 'now', () => monotonic() + skew.monotonic);
  t.mock.method(Date, 'now', () => wall() + skew.wall);
  return skew;
}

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
  t.mock.method(Date, 'now', () => now);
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

test('a signal that was kept reports a loss at its first check', async t => {
  const { locker } = await setUp(t);
  const skew = skewClocks(t);
  const checks = [
    signal => assert.ok(signal.aborted),
    signal => assert.ok(signal.reason instanceof LostError),
    signal => assert.throws(() => signal.throwIfAborted(), LostError),
  ];
  for (const [index, check] of checks.entries()) {
    const { signal } = await locker.tryAcquire(`job ${index}`);
    signal.throwIfAborted();
    skew.monotonic += 27_000;
    check(signal);
  }
});

test('a suspension past the lease ends the hold, and a listener soon hears of it', async t => {
  const { locker } = await setUp(t);
  const skew = skewClocks(t);
  const lock = await locker.tryAcquire('job', { ttl: 1_000_000 });
  let heard = false;
  lock.signal.addEventListener('abort', () => { heard = true; });
  skew.wall = 870_000;
  assert.ok(!lock.signal.aborted);
  skew.wall = 900_000;
  await eventually('the listener is called', () => heard);
  skew.wall = 0;
  await assert.rejects(lock.release(), LostError);
});

test('no timer of a long hold sleeps for more than a second', async t => {
  const { locker } = await setUp(t);
  const timers = t.mock.method(globalThis, 'setTimeout');
  await locker.withLock('job', () => {}, { ttl: 1_000_000 });
  // node-redis may set timers of its own.
  const ours = timers.mock.calls.filter(call => /src.time\.js/.test(call.stack.stack));
  assert.equal(Math.max(...ours.map(call => call.arguments[1])), 1000);
});

test('a wall clock that is set back lengthens no hold', async t => {
  const { locker } = await setUp(t);
  const skew = skewClocks(t);
  const lock = await locker.tryAcquire('job');
  skew.wall = -5_000_000;
  skew.monotonic = 27_000;
  assert.ok(lock.signal.aborted);
});

test('a wall clock that was set back hides no suspension after a renewal', async t => {
  const { locker } = await setUp(t);
  const skew = skewClocks(t);
  for (const extension of [1_000_000, 100_000]) {
    const lock = await locker.tryAcquire(`job ${extension}`, { ttl: 1_000_000 });
    skew.wall -= 5_000_000;
    await lock.extend(extension);
    skew.wall += 870_000;
    assert.ok(!lock.signal.aborted);
    skew.wall += 30_000;
    assert.ok(lock.signal.aborted);
  }
});

test('a renewal that fell due in a suspension is sent', async t => {
  const { redis, locker } = await setUp(t);
  const skew = skewClocks(t);
  await locker.withLock('job', async () => {
    for (let round = 0; round < 2; round++) {
      await redis.expire('job', 100);
      skew.wall += 400_000;
      await eventually('the lease is renewed', async () => await redis.ttl('job') > 100);
    }
  }, { ttl: 1_000_000 });
});

test('a grant from before a suspension is not trusted', async t => {
  await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  const skew = skewClocks(t);
  proxy.onRequest = () => { skew.wall = 27_000; };
  assert.ok(!(await locker.tryAcquire('job')).signal.aborted, 'it asks again, for a fresh lease');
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

test('a release that never left excuses no loss', async t => {
  const { redis } = await setUp(t);
  const { proxy, client, locker } = await behindProxy(t, { disableOfflineQueue: true });
  const lock = await locker.tryAcquire('job');
  await redis.del('job');
  // node-redis reports the cut first, and then rejects every command that it has, written or not.
  const released = new Promise(resolve => client.once('error', () => resolve(lock.release())));
  proxy.cutNext();
  client.ping().catch(() => {});
  await assert.rejects(released, LostError);
});

test('a release that was refused excuses no loss, whatever the words', async t => {
  const { redis } = await setUp(t);
  const client = await connect(t);
  const send = client.sendCommand.bind(client);
  const sent = t.mock.method(client, 'sendCommand');
  for (const refusal of ['LOADING Redis is loading the dataset in memory', 'proxy: no backend']) {
    const lock = await new Locker(client).tryAcquire('job');
    await redis.del('job');
    sent.mock.mockImplementationOnce(() => send(['EVAL', 'return {err=ARGV[1]}', '0', refusal]));
    await assert.rejects(lock.release(), LostError);
  }
});

test('a release that is denied inside its script rejects with the denial', async t => {
  const { redis } = await setUp(t);
  await redis.sendCommand(['ACL', 'SETUSER', 'lualock-denied', 'reset', 'on', '>secret', '+@all', '~*']);
  const client = await connect(t, { username: 'lualock-denied', password: 'secret' });
  const lock = await new Locker(client).tryAcquire('job');
  await redis.sendCommand(['ACL', 'SETUSER', 'lualock-denied', '-@write']);
  await assert.rejects(lock.release(), /can't run this command|no permissions/);
  assert.equal(await redis.get('job'), lock.token);
});

test('a lost release reply is excused only if the release left before the deadline', async t => {
  await setUp(t);
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  const skew = skewClocks(t);

  const late = await locker.tryAcquire('late');
  proxy.cutNext();
  const released = late.release();
  // The host is suspended before node-redis has written the command.
  skew.wall += 27_000;
  await assert.rejects(released, LostError);

  const inTime = await locker.tryAcquire('in time');
  proxy.onRequest = () => {
    proxy.onRequest = () => {};
    skew.wall += 27_000;
    return 'cut';
  };
  await inTime.release();
});

test('a release that waited for a connection excuses no loss', async t => {
  await setUp(t);
  // With a name to set, the client is not ready until the server has answered on the new connection.
  const { proxy, client, locker } = await behindProxy(t, { name: 'holder' });
  await warmUp(locker);
  const skew = skewClocks(t);
  const lock = await locker.tryAcquire('job');
  proxy.cutNext();
  await assert.rejects(client.ping());
  proxy.stall();
  proxy.onRequest = request => {
    if (request.includes(lock.token)) proxy.onRequest = () => {};
    return request.includes(lock.token) && 'cut';
  };
  const released = lock.release();
  await nextTurn();
  skew.wall += 27_000;
  proxy.resume();
  await assert.rejects(released, LostError);
});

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
