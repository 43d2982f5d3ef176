'use strict';

// A program that was written against the released client, version 0.1.0. It must go on working, so do not change it.
// Usage: node released-program.js redis|redis-oldest URL

const assert = require('node:assert/strict');
const { HeldError, InvalidError, Locker, LostError, UnavailableError } = require('lualock');

const { createClient } = require(process.argv[2]);
const url = process.argv[3];

async function main() {
  const redis = createClient({ url }).on('error', console.error);
  const locker = new Locker(redis);
  await assert.rejects(locker.acquire('job'), error => error.constructor.name === 'ClientClosedError');
  await redis.connect();
  await redis.sendCommand(['ACL', 'SETUSER', 'lualock-released', 'reset', 'on', '>secret', '+@all', '~job*']);
  await redis.select(5);
  await redis.auth({ username: 'lualock-released', password: 'secret' });
  await assert.rejects(locker.tryAcquire('other'), /NOPERM/);

  const first = await locker.tryAcquire(Buffer.from('job'), { ttl: 5000, label: 'nightly', fence: true });
  assert.equal(await redis.get('job'), first.token);
  assert.match(first.token, /^[\da-f-]{36} nightly$/);
  await first.extend();
  await first.extend(60_000);
  await assert.rejects(locker.acquire('job', { timeout: 100 }), error =>
    error instanceof HeldError && error.holder.equals(Buffer.from(first.token)) && error.remaining > 5000);
  await assert.rejects(locker.acquire('job', { signal: AbortSignal.timeout(50) }), { name: 'TimeoutError' });
  await assert.rejects(locker.acquire('job', { ttl: 1 }), InvalidError);

  const second = locker.withLock('job', async ({ signal, fence }) => {
    signal.throwIfAborted();
    return fence;
  }, { timeout: 10_000, fence: true });
  await first.release();
  await first.release();
  assert.ok(first.signal.aborted && await second > first.fence);
  await assert.rejects(locker.withLock('job', () => redis.del('job')), LostError);
  assert.equal(new UnavailableError('down').name, 'UnavailableError');
  await redis.quit();
  console.log('done');
}

main();
