// The tests compile this for a Node that has no `await using` of its own, and run it.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Locker, LostError } from 'lualock';
import { createClient } from 'redis-oldest';

const redis = createClient({ url: process.env.REDIS_URL });
await redis.connect();
const locker = new Locker(redis);

{
  await using scoped = await locker.acquire('scoped', { ttl: 1500 });
  const fixed = await locker.acquire('fixed', { ttl: 1500 });
  while (await redis.exists('fixed')) await sleep(20);
  assert.ok(fixed.signal.aborted && !scoped.signal.aborted);
  assert.equal(await redis.get('scoped'), scoped.token);
}
assert.equal(await redis.exists('scoped'), 0);

await assert.rejects(async () => {
  await using lock = await locker.tryAcquire('revoked');
  assert.equal(await redis.getDel('revoked'), lock.token);
}, LostError);

await redis.quit();
console.log('done');
