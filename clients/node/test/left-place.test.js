'use strict';

// A waiter that gets the lock while the queue is denied leaves its place behind.

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { HeldError, Locker, LostError } = require('lualock');
const { scripts } = require('../src/scripts');
const { connect, eventually, inQueue, setUp, warmUp } = require('./harness');

/** Starts a waiter, denies it the queue once it has a place, and frees the lock unseen. */
async function cutOff(t, options) {
  const { redis, locker: other } = await setUp(t);
  const setUser = (...rules) => redis.sendCommand(['ACL', 'SETUSER', 'lualock-test', ...rules]);
  await setUser('reset', 'on', '>secret', '+@all', '~*');
  const locker = new Locker(await connect(t, { username: 'lualock-test', password: 'secret' }));
  await warmUp(locker);
  await other.tryAcquire('job');
  const waiting = locker.acquire('job', { label: 'night shift', ...options });
  // The test looks at the outcome later.
  waiting.catch(() => {});
  await inQueue(redis, 'night shift');
  await setUser('resetkeys', '~job', '~job:lualock:fence*');
  await redis.del('job');
  return { redis, other, waiting, allowQueue: () => setUser('allkeys') };
}

/** Has step run ahead of each move to a new token. */
function beforeMove(t, step) {
  const run = scripts.resume.run.bind(scripts.resume);
  return t.mock.method(scripts.resume, 'run', async (...args) => {
    await step();
    return run(...args);
  }).mock;
}

test('a place left behind does not hide a revocation', async t => {
  const { redis, other, waiting } = await cutOff(t, { fence: true });
  const lock = await waiting;
  assert.equal(lock.fence, Number(await redis.get('job:lualock:fence{job}')));
  assert.match(lock.token, /^.{14}7.{21} night shift$/);
  await redis.del('job');
  // This try hands the free lock to the place.
  await assert.rejects(other.tryAcquire('job'), HeldError);
  await assert.rejects(lock.release(), LostError);
  assert.equal(await redis.exists('job'), 0);
});

test('a release does not hand the lock to its own old place', async t => {
  const { redis, waiting, allowQueue } = await cutOff(t);
  const lock = await waiting;
  await allowQueue();
  await lock.release();
  assert.equal(await redis.dbSize(), 0);
});

test('the move to a new token is repeated after a fault', async t => {
  const faults = [new Error('LOADING the dataset')];
  const moves = beforeMove(t, () => {
    if (faults.length > 0) throw faults.pop();
  });
  const { redis, waiting } = await cutOff(t);
  const lock = await waiting;
  assert.deepEqual([moves.callCount(), await redis.get('job')], [2, lock.token]);
});

test('a waiter asks again if its grant is gone before it moves', async t => {
  const admin = await connect(t);
  const moves = beforeMove(t, () => admin.del('job'));
  const { redis, waiting } = await cutOff(t);
  const lock = await waiting;
  assert.deepEqual([moves.callCount(), await redis.get('job')], [1, lock.token]);
});

test('a refused move leaves no hold', async t => {
  beforeMove(t, () => {
    throw new Error('ERR not today');
  });
  const { redis, waiting } = await cutOff(t);
  await assert.rejects(waiting, /not today/);
  await eventually('the lock is free', async () => await redis.exists('job') === 0);
});
