'use strict';

// One party in the cross-language tests: worker.js URL count|turn|take HEX-NAME [ROUNDS|LABEL]

const { Locker } = require('lualock');
const { createClient } = require('./node-redis');

const [url, verb, hexName, argument] = process.argv.slice(2);
const name = Buffer.from(hexName, 'hex');
const redis = createClient({ url });
const locker = new Locker(redis);

const verbs = {
  async count() {
    for (let round = 0; round < Number(argument); round++) {
      await locker.withLock(name, async lock => {
        await redis.set('counter', String(Number(await redis.get('counter')) + 1));
        await redis.rPush('fences', String(lock.fence));
      }, { fence: true });
    }
  },
  async turn() {
    const lock = await locker.acquire(name, { label: argument, timeout: 60_000 });
    await redis.rPush('order', argument);
    await lock.release();
  },
  async take() {
    console.log((await locker.tryAcquire(name, { ttl: 60_000 })).token);
  },
};

redis.connect().then(() => verbs[verb]()).finally(() => redis.quit());
