'use strict';

// Which Sentinel is believed. The Sentinels are imitations, and each master is a proxy to the one test server.

const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { Locker } = require('lualock');
const { create } = require('./connect');
const { collectWarnings, eventually, listen, startProxy } = require('./harness');

// The client must follow within this time.
const FOLLOW = 600;

const encode = value => Array.isArray(value)
  ? `*${value.length}\r\n${value.map(encode).join('')}`
  : `$${String(value).length}\r\n${value}\r\n`;

/** A Sentinel names its `master` with its `epoch`, after its `delay`. It can also be `silent` or `dead`. */
async function startSentinel(t, state) {
  const sentinel = { runId: randomUUID(), peers: [], delay: 0, asked: 0, ...state };
  return Object.assign(sentinel, await listen(t, socket => socket.on('data', chunk => {
    if (sentinel.dead) socket.destroy();
    if (sentinel.dead || sentinel.silent) return;
    sentinel.asked++;
    const { master: { host, port }, epoch, peers } = sentinel;
    const replies = {
      'MASTER': ['name', 'locks', ...epoch === undefined ? [] : ['config-epoch', epoch]],
      'GET-MASTER-ADDR-BY-NAME': [host, port],
      'SENTINELS': peers.map(peer => ['ip', peer.host, 'port', peer.port, 'runid', peer.runId]),
      'MYID': sentinel.runId,
    };
    const questions = [...String(chunk).matchAll(/\nsentinel\r\n\$\d+\r\n(\S+)/gi)];
    setTimeout(() => socket.write(questions.map(([, name]) => encode(replies[name])).join('')), sentinel.delay);
  })));
}

/** Starts two masters, and a Sentinel for each of the states. They name the first master unless the state says so. */
async function deploy(t, statesFor) {
  const [old, fresh] = [await startProxy(t), await startProxy(t)];
  const sentinels = await Promise.all(statesFor(fresh).map(state => startSentinel(t, { master: old, ...state })));
  const addresses = sentinels.map(({ address }) => address);
  const client = create('ioredis', { kind: 'sentinel', addresses, service: 'locks' }, { lazyConnect: true });
  t.after(() => client.disconnect());
  const locker = new Locker(client);
  async function masterInUse() {
    [old.requests, fresh.requests] = ['', ''];
    await locker.inspect('job');
    return Object.entries({ old, fresh }).filter(([, { requests }]) => requests).map(([name]) => name).join();
  }
  return { fresh, sentinels, locker, masterInUse };
}

test('the highest epoch wins, though a stale Sentinel answers first and another never does', async t => {
  const states = fresh => [{ epoch: 1 }, { silent: true }, { master: fresh, epoch: 2, delay: 20 }];
  const { masterInUse } = await deploy(t, states);
  assert.equal(await masterInUse(), 'fresh');
});

test('a busy client follows the first to announce a failover, and does not go back when that one dies', async t => {
  const { fresh, sentinels, masterInUse } = await deploy(t, () => [{ epoch: 1 }, { epoch: 1 }, { epoch: 1 }]);
  assert.equal(await masterInUse(), 'old');
  Object.assign(sentinels[2], { master: fresh, epoch: 2 });
  await eventually('it follows', async () => await masterInUse() === 'fresh');
  sentinels[2].dead = true;
  const asked = sentinels[0].asked;
  while (sentinels[0].asked < asked + 4) assert.equal(await masterInUse(), 'fresh');
});

test('an idle client asks the Sentinels before it uses the master that it knows', async t => {
  const { fresh, sentinels, masterInUse } = await deploy(t, () => [{ epoch: 1, delay: 50 }]);
  assert.equal(await masterInUse(), 'old');
  Object.assign(sentinels[0], { master: fresh, epoch: 2 });
  await sleep(FOLLOW);
  assert.equal(await masterInUse(), 'fresh');
});

test('without epochs, a majority of the live Sentinels decides', async t => {
  const { fresh, sentinels, masterInUse } = await deploy(t, () => [{}, { delay: 20 }, { delay: 20 }, { dead: true }]);
  sentinels[0].master = fresh;
  assert.equal(await masterInUse(), 'old');
  sentinels[1].master = fresh;
  await sleep(FOLLOW);
  assert.equal(await masterInUse(), 'fresh');
});

test('Sentinels that were all set up anew are followed, though their epoch is lower', async t => {
  const { fresh, sentinels, masterInUse } = await deploy(t, () => [{ epoch: 7 }, { epoch: 7 }]);
  assert.equal(await masterInUse(), 'old');
  for (const sentinel of sentinels) Object.assign(sentinel, { master: fresh, epoch: 0 });
  await sleep(FOLLOW);
  assert.equal(await masterInUse(), 'fresh');
});

test('the client outlives the Sentinels that it was given', async t => {
  const { fresh, sentinels: [given], masterInUse } = await deploy(t, () => [{ epoch: 1 }]);
  const other = await startSentinel(t, { master: given.master, epoch: 1 });
  given.peers = [other];
  await eventually('it asks the other one', async () => await masterInUse() === 'old' && other.asked > 0);
  given.dead = true;
  Object.assign(other, { master: fresh, epoch: 2 });
  await sleep(FOLLOW);
  assert.equal(await masterInUse(), 'fresh');
});

test("a stranger at a learnt Sentinel's address is not believed", async t => {
  const { fresh, sentinels: [given], masterInUse } = await deploy(t, () => [{ epoch: 1 }]);
  const stranger = await startSentinel(t, { master: fresh, epoch: 9 });
  given.peers = [{ ...stranger, runId: 'the Sentinel that had this address' }];
  while (given.asked < 6) assert.equal(await masterInUse(), 'old');
  assert.ok(stranger.asked > 0);
});

test('answers that came before a pause of the process are not believed after it', async t => {
  const warnings = collectWarnings(t);
  const { fresh, sentinels: [sentinel], masterInUse } = await deploy(t, () => [{ epoch: 1, delay: 50 }]);
  assert.equal(await masterInUse(), 'old');
  await sleep(FOLLOW);
  const { asked } = sentinel;
  const inUse = masterInUse();
  await eventually('the Sentinel has the question', () => sentinel.asked > asked);
  Object.assign(sentinel, { master: fresh, epoch: 2 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  assert.deepEqual([await inUse, warnings], ['fresh', []]);
});

test('while no Sentinel answers, the client stays with its master and warns once', async t => {
  const warnings = collectWarnings(t);
  const { sentinels, masterInUse } = await deploy(t, () => [{ epoch: 1 }]);
  assert.equal(await masterInUse(), 'old');
  sentinels[0].dead = true;
  for (let round = 0; round < 3; round++) {
    await sleep(FOLLOW);
    assert.equal(await masterInUse(), 'old');
  }
  assert.deepEqual(warnings, ['LualockWarning: no Sentinel answers, so a failover would go unnoticed']);
});
