'use strict';

// The worker that the scenarios drive: see "Scenarios" in docs/protocol.md.
// Usage: node worker.js redis|redis-oldest|ioredis|ioredis-oldest

const { createInterface } = require('node:readline');
const { Locker } = require('lualock');
const { connect } = require('./connect');

const ERRORS = {
  HeldError: 'held', LostError: 'lost', InvalidError: 'invalid', AbortError: 'cancelled', Unsupported: 'unsupported',
};

let locker;
// Both are by the id of the acquire.
const waits = new Map();
const holds = new Map();

let clockShift = 0;
const wallClock = Date.now;
Date.now = () => wallClock() + clockShift;

/** Enters withLock, and stays inside until the hold's release is called. */
function enterScope(name, options) {
  return new Promise((resolve, reject) => {
    const scope = locker.withLock(name, lock => new Promise(leave => {
      resolve({ lock, release: () => (leave(), scope) });
    }), options);
    scope.catch(reject);
  });
}

async function takeFixedLease(name, options) {
  const lock = await locker.acquire(name, options);
  return { lock, release: () => lock.release() };
}

const operations = {
  async open(deployment) {
    locker = new Locker(await connect(process.argv[2], deployment));
  },

  async acquire({ id, name, renew, ttl, timeout, label, fence, shared, semaphore, minHold, maxHold }) {
    const cancel = new AbortController();
    const options = { ttl, timeout, label, fence, shared, semaphore, minHold, maxHold, signal: cancel.signal };
    waits.set(id, cancel);
    const hold = await (renew ? enterScope : takeFixedLease)(Buffer.from(name, 'hex'), options)
      .finally(() => waits.delete(id));
    holds.set(id, hold);
    return { token: hold.lock.token, fence: hold.lock.fence };
  },

  cancel({ of }) {
    waits.get(of)?.abort();
  },

  check({ of, block = 0 }) {
    const signal = holds.get(of)?.lock.signal;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, block);
    return { held: signal !== undefined && !signal.aborted };
  },

  async watch({ of }) {
    const signal = holds.get(of)?.lock.signal;
    if (signal && !signal.aborted) await new Promise(resolve => signal.addEventListener('abort', resolve));
  },

  extend: ({ of, ttl }) => holds.get(of).lock.extend(ttl),

  release: ({ of }) => holds.get(of).release().finally(() => holds.delete(of)),

  async inspect({ name }) {
    const { shared, waiters, holders } = await locker.inspect(Buffer.from(name, 'hex'));
    const plain = ({ token, remaining: ms }) => ({ token: String(token), remaining: ms === Infinity ? -1 : ms });
    return { shared, waiters, holders: holders.map(plain) };
  },

  clock({ by }) {
    clockShift += by;
  },
};

async function perform(command) {
  try {
    return operations[command.op] ? await operations[command.op](command) : { error: 'unsupported' };
  } catch (error) {
    return { error: ERRORS[error.name] ?? 'failed', message: String(error), holder: error.holder?.toString() };
  }
}

createInterface({ input: process.stdin })
  .on('line', async line => {
    const command = JSON.parse(line);
    console.log(JSON.stringify({ id: command.id, ...await perform(command) }));
  })
  .on('close', () => process.exit());
