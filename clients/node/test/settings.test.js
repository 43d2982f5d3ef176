'use strict';

// A lock behaves the same whatever the settings and the state of the user's client.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Locker, LostError, UnavailableError } = require('lualock');
const { create } = require('./connect');
const {
  behindProxy, close, collectWarnings, connect, connectAdmin, eventually, isIoredis, library, listening, server, setUp,
  warmUp,
} = require('./harness');

// A failed call has stopped repeating its release after this long.
const CLEAN_UP = 3200;

const SETTINGS = {
  'redis-oldest': [{ disableOfflineQueue: true }, { pingInterval: 10, name: 'app' }, { commandsQueueMaxLength: 1 }],
  'redis': [
    { disableOfflineQueue: true }, { RESP: 2, pingInterval: 10 }, { RESP: 3, clientSideCache: {} },
    { commandOptions: { asap: true, timeout: 1, typeMapping: { 36: String, 58: String } } },
    { socket: { reconnectStrategy: () => 2000 } },
  ],
  'ioredis': [
    { enableOfflineQueue: false }, { maxRetriesPerRequest: null, retryStrategy: () => 2000 }, { stringNumbers: true },
    { enableAutoPipelining: true }, { protocol: 3, replyMapping: 'resp3' }, { reconnectOnError: () => 2 },
    { commandTimeout: 5000, autoResendUnfulfilledCommands: true },
  ],
};

/** Loses the reply to the next script, with its connection. */
function loseNextReply(proxy) {
  proxy.onRequest = request => {
    if (!/evalsha/i.test(request)) return undefined;
    proxy.onRequest = () => {};
    return 'cut';
  };
}

for (const settings of SETTINGS[isIoredis ? 'ioredis' : library]) {
  test(`locks are handed off and survive lost replies, with ${Object.keys(settings)}`, async t => {
    const { redis, proxy, locker } = await behindProxy(t, settings);
    await warmUp(locker);
    loseNextReply(proxy);
    const first = await locker.tryAcquire('job', { fence: true });
    loseNextReply(proxy);
    await first.extend();
    const waiting = locker.acquire('job', { fence: true });
    await listening(redis);
    assert.deepEqual((await locker.inspect('job')).holders[0].token, Buffer.from(first.token));
    await first.release();
    const second = await waiting;
    assert.ok(Number.isSafeInteger(first.fence) && second.fence > first.fence);
    // A hidden repeat would answer 0, and look like a loss.
    loseNextReply(proxy);
    await second.release();
    assert.equal(await redis.exists('job'), 0);
  });
}

test('a key prefix is bypassed, with one warning', async t => {
  const warnings = collectWarnings(t);
  const { redis, client, locker } = await setUp(t, { keyPrefix: 'app:' });
  const lock = await new Locker(client).tryAcquire('job');
  assert.deepEqual([await redis.keys('*'), await redis.get('job')], [['job'], lock.token]);
  await locker.inspect('job');
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /bypass the client's keyPrefix/);
});

test('a Locker can be made before its client connects', async t => {
  await setUp(t);
  const client = create(library, server, { lazyConnect: true });
  const locker = new Locker(client);
  t.after(() => close(client));
  if (!isIoredis) await client.connect();
  assert.equal(await locker.withLock('job', () => 'done'), 'done');
});

test('locks are taken in the database that the client is in', async t => {
  const { redis, client, locker } = await setUp(t, { db: 2, database: 2 });
  for (const database of [2, 3, 0]) {
    if (database !== 2) await client.select(database);
    const lock = await locker.tryAcquire('job');
    await redis.select(database);
    assert.equal(await redis.get('job'), lock.token);
  }
});

test('locks follow a select() that was called while the client was connecting', async t => {
  const { redis } = await setUp(t);
  const client = create(library, server);
  t.after(() => close(client));
  const calls = [isIoredis || client.connect(), client.select(3)];
  const lock = await new Locker(client).tryAcquire('job');
  await Promise.all([...calls, redis.select(3)]);
  assert.equal(await redis.get('job'), lock.token);
});

test('locks are taken in the selected database after the connections are cut', async t => {
  const { redis, proxy, client, locker } = await behindProxy(t, { db: 2, database: 2 });
  await client.select(3);
  await redis.select(3);
  // The client's next connection hangs in its login, so the lock cannot wait for it to be ready.
  const redialed = new Promise(resolve => {
    proxy.onRequest = (_, socket) => {
      proxy.onRequest = () => {};
      if (library !== 'redis-oldest') socket.cork();
      resolve();
    };
  });
  proxy.cut();
  await redialed;
  const lock = await locker.tryAcquire('job');
  assert.equal(await redis.get('job'), lock.token);
});

test("locks are taken with the client's login, and never without it", async t => {
  const { redis } = await setUp(t);
  await redis.sendCommand(['ACL', 'SETUSER', 'lualock-test', 'reset', 'on', '>secret', '+@all', '~job*']);
  const client = await connect(t, {}, { ...server, username: 'lualock-test', password: 'secret' });
  await assert.rejects(new Locker(client).tryAcquire('other'), /NOPERM/);

  // The default user has no password, so a command behind the refused AUTH would succeed.
  const refused = create(library, { ...server, username: 'lualock-test', password: 'wrong' });
  const locker = new Locker(refused);
  t.after(() => close(refused));
  if (!isIoredis) refused.connect().catch(() => {});
  await assert.rejects(locker.acquire('job'), /WRONGPASS/);
  assert.equal(await redis.dbSize(), 0);
});

test('a database that does not exist is an error, and not database 0', async t => {
  const { redis } = await setUp(t);
  const client = create(library, server, { db: 9999, database: 9999, lazyConnect: true });
  const locker = new Locker(client);
  t.after(() => close(client));
  if (!isIoredis) client.connect().catch(() => {});
  await assert.rejects(locker.acquire('job'), /out of range/);
  assert.equal(await redis.dbSize(), 0);
});

test('once the client is closed, calls fail at once and our connections go', async t => {
  const { redis, proxy, client, locker } = await behindProxy(t);
  const lock = await locker.tryAcquire('job');
  const waiting = assert.rejects(locker.acquire('job'), /closed/);
  await listening(redis);
  await client.quit();
  await waiting;
  await assert.rejects(lock.release(), /closed/);
  await eventually('no connection is left', () => proxy.sockets.size === 0, 5000);
});

if (isIoredis) {
  test('a connection of our own closes after 15 s without use, and the next call opens another', async t => {
    const { proxy, locker } = await behindProxy(t);
    const intervals = t.mock.method(globalThis, 'setInterval');
    await warmUp(locker);
    assert.equal(proxy.sockets.size, 2);
    const [tick, interval] = intervals.mock.calls[0].arguments;
    for (let elapsed = 0; elapsed < 15_000; elapsed += interval) tick();
    await eventually('it closes', () => proxy.sockets.size === 1, 5000);
    await warmUp(locker);
  });
}

test('calls that fail in an outage are never sent later', async t => {
  // With a database to select, no connection is ready before the server has answered. So no request leaves.
  const { proxy, client, locker } = await behindProxy(t, { db: 2, database: 2 });
  const isReady = () => client.isReady ?? client.status === 'ready';
  await warmUp(locker);
  proxy.onRequest = (_, socket) => { if (!socket.writableCorked) socket.cork(); };
  proxy.cut();
  await eventually('the client notices', () => !isReady());
  const calls = Array.from({ length: 100 }, () => locker.acquire('failed', { timeout: 100 }));
  await Promise.all(calls.map(call => assert.rejects(call, UnavailableError)));
  proxy.onRequest = () => {};
  for (const socket of proxy.sockets) socket.uncork();
  await locker.withLock('job', () => eventually('the client is back', isReady));
  await client.ping();
  assert.doesNotMatch(proxy.requests, /failed/);
});

test('an acquire that is stuck behind a blocking command leaves no lock when it runs after all', async t => {
  const { redis, client, locker } = await setUp(t);
  await warmUp(locker);
  await client.select(3);
  await redis.select(3);
  const blocked = isIoredis ? client.blpop('list', 0) : client.blPop('list', 0);
  const scope = locker.withLock('job', async ({ token }) => assert.equal(await redis.get('job'), token));
  // The oldest node-redis does not tell which database it is in, so there a lock has to wait for the connection.
  if (library !== 'redis-oldest') await scope;
  await redis.rPush('list', 'go on');
  await Promise.all([blocked, scope]);
  await client.ping();
  await eventually('the lock is free', async () => !await redis.exists('job'), 5000);
});

if (library === 'redis-oldest') {
  test('a clean-up that is stuck for longer than it is repeated still sends its script after NOSCRIPT', async t => {
    const { redis, client, locker } = await setUp(t);
    await redis.scriptFlush();
    await locker.tryAcquire('loads only the acquire script');
    const blocked = client.blPop('list', 0);
    await assert.rejects(locker.acquire('job', { timeout: 100 }), UnavailableError);
    await sleep(CLEAN_UP);
    await redis.rPush('list', 'go on');
    await Promise.all([blocked, client.ping()]);
    await eventually('the lock is free', async () => !await redis.exists('job'), 5000);
  });

  test('an acquire that node-redis keeps for its next connection leaves no lock', async t => {
    const { redis, proxy, client, locker } = await behindProxy(t);
    await warmUp(locker);
    // While the socket's buffer is full, node-redis writes nothing more.
    for (const socket of proxy.sockets) socket.pause();
    client.set('large', Buffer.alloc(32 << 20)).catch(() => {});
    const waiting = locker.acquire('job', { timeout: 500, fence: true });
    proxy.listener.close();
    proxy.cut();
    await assert.rejects(waiting, UnavailableError);
    await sleep(CLEAN_UP);
    proxy.listener.listen(proxy.port, proxy.host);
    await eventually('it is granted and released', async () =>
      await redis.exists('job:lualock:fence{job}') && !await redis.exists('job'), 5000);
  });
}

if (library === 'redis') {
  test("a clean-up on the user's connection does not overtake its acquire on the spare one", async t => {
    const { redis, proxy, client, locker } = await behindProxy(t);
    await warmUp(locker);
    const blocked = client.blPop('list', 0);
    await locker.inspect('job');

    let letThrough;
    proxy.onRequest = request => request.includes('fence') && new Promise(resolve => { letThrough = resolve; });
    const cancel = new AbortController();
    const waiting = locker.acquire('job', { fence: true, signal: cancel.signal });
    await eventually('the acquire is held back', () => letThrough);
    await redis.rPush('list', 'go on');
    await Promise.all([blocked, client.ping()]);
    cancel.abort();
    await assert.rejects(waiting, { name: 'AbortError' });
    letThrough();
    await eventually('it is granted and released', async () =>
      await redis.exists('job:lualock:fence{job}') && !await redis.exists('job'), 5000);
  });

  test('a user who is denied the queue still has the spare connection', async t => {
    const { redis } = await setUp(t);
    await redis.sendCommand(['ACL', 'SETUSER', 'lualock-test', 'reset', 'on', '>secret', '+@all', '~job', '~list']);
    const client = await connect(t, {}, { ...server, username: 'lualock-test', password: 'secret' });
    const locker = new Locker(client);
    await locker.inspect('job');
    client.blPop('list', 0).catch(() => {});
    assert.equal(await locker.withLock('job', () => 'done', { timeout: 10_000 }), 'done');
  });

  test('a request that node-redis has not yet written when its connection fails is taken back', async t => {
    const { proxy, client, locker } = await behindProxy(t);
    await warmUp(locker);
    const cancel = new AbortController();
    const waiting = locker.acquire('job', { signal: cancel.signal });
    // This is how node-redis itself fails a connection. It puts off its writes to the end of the turn.
    client._resetDesyncedConnection(new Error('cut'));
    cancel.abort();
    await assert.rejects(waiting, { name: 'AbortError' });
    await client.ping();
    assert.doesNotMatch(proxy.requests, /job[^]*\n30000\r/);
  });
}

test('a release that is asked for as the connection fails has not left, and excuses no loss', async t => {
  const { proxy, client, locker } = await behindProxy(t);
  await warmUp(locker);
  const lock = await locker.tryAcquire('job');
  await (await connectAdmin(t)).del('job');
  // node-redis reports the cut before it rejects its commands, and would keep this release for its next connection.
  const released = new Promise(resolve => client.once(isIoredis ? 'close' : 'error', () => resolve(lock.release())));
  proxy.onRequest = request => /ping/i.test(request) && 'cut';
  client.ping().catch(() => {});
  await assert.rejects(released, LostError);
});

if (isIoredis) {
  test('a release has left although its connection fails in the same turn of the event loop', async t => {
    const { redis, proxy, locker } = await behindProxy(t);
    await warmUp(locker);
    const lock = await locker.tryAcquire('job');
    // This stands for the work of the release whose reply is lost.
    await redis.del('job');
    // From a timer, the event loop goes straight on to read its sockets.
    await sleep(1);
    const released = lock.release();
    proxy.cut();
    await released;
  });
}

test('after READONLY the address is dialled again', async t => {
  const { proxy, locker } = await behindProxy(t);
  await warmUp(locker);
  const demoted = new Set(proxy.sockets);
  proxy.onRequest = (_, socket) => demoted.has(socket) && "-READONLY You can't write against a read only replica.\r\n";
  const attempt = locker.withLock('job', () => 'done', { timeout: 2000 });
  // The oldest node-redis has only the user's own connection.
  if (library === 'redis-oldest') await assert.rejects(attempt, UnavailableError);
  else assert.equal(await attempt, 'done');
});

test('the reply to a setting of the connection is not taken for a grant', async t => {
  const { redis, proxy, locker } = await behindProxy(t, { connectionName: 'app', name: 'app' });
  await redis.set('job', 'holder');
  proxy.onRequest = request => /setname/i.test(request) && sleep(100);
  await assert.rejects(locker.acquire('job', { timeout: 1000 }), { name: 'HeldError' });
});

if (library === 'ioredis') {
  test("an error reply has the library's own class", async t => {
    const { proxy, locker } = await behindProxy(t);
    await warmUp(locker);
    proxy.onRequest = () => '-NOPERM not today\r\n';
    await assert.rejects(locker.acquire('job'), require('ioredis').ReplyError);
  });
}
