'use strict';

// These tests run programs of their own, to see when a process ends and how much memory it keeps.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { library, runNode, server, setUp, startProxy } = require('./harness');

/** Runs the body with a `client` that does not keep the process alive, and its `locker`. */
function runProgram(t, body, deployment = server) {
  return runNode(t, ['--expose-gc', '-e', `
    const { Locker } = require('lualock');
    require('./connect').connect(${JSON.stringify(library)}, ${JSON.stringify(deployment)}).then(async client => {
      const locker = new Locker(client);
      (client.stream ?? client).unref();
      ${body}
    });
  `]);
}

test('a process lives while it waits', async t => {
  const { redis } = await setUp(t);
  await redis.set('job', 'holder', { PX: 2500 });
  assert.equal(await runProgram(t, "await locker.acquire('job'); console.log('granted');"), 'granted');
});

test('a process lives while it works', async t => {
  await setUp(t);
  const work = '() => new Promise(resolve => setTimeout(resolve, 1000).unref())';
  assert.equal(await runProgram(t, `await locker.withLock('job', ${work}); console.log('done');`), 'done');
});

test('neither a fixed lease, nor a subscription, nor an idle connection keeps a process', async t => {
  await setUp(t);
  const lingered = await runProgram(t, `
    await locker.acquire('job', { ttl: 1_000_000 });
    await locker.acquire('job', { timeout: 500 }).catch(() => {});
    // This timer fires only if something else keeps the process for that long.
    setTimeout(() => console.log('lingered'), 500).unref();
  `);
  assert.equal(lingered, '');
});

for (const outage of ['down', 'silent']) {
  test(`memory stays flat while the server is ${outage}`, async t => {
    await setUp(t);
    const proxy = await startProxy(t);
    proxy.onRequest = request => {
      if (!request.includes('outage')) return undefined;
      proxy.onRequest = () => Buffer.alloc(0);
      proxy.down = outage === 'down';
      if (proxy.down) proxy.cut();
      return Buffer.alloc(0);
    };
    const growth = await runProgram(t, `
      const { setTimeout: sleep } = require('node:timers/promises');
      async function failCalls() {
        for (let round = 0; round < 5; round++) {
          const calls = Array.from({ length: 2000 }, (_, i) => locker.acquire('outage ' + i, { timeout: 100 }));
          if ((await Promise.allSettled(calls)).some(call => call.value)) throw new Error('a call succeeded');
        }
        // This is how long the clean-ups go on.
        await sleep(3500);
        gc();
        return process.memoryUsage().heapUsed;
      }
      const before = await failCalls();
      console.log(await failCalls() - before);
      process.exit();
    `, { kind: 'server', addresses: [proxy.address] });
    assert.ok(Number(growth) < 5e6, `10,000 more failed calls keep ${growth} bytes`);
  });
}
