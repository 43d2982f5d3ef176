'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

/**
 * @typedef {import('./contenders').WithLock} WithLock
 * @typedef {() => Promise<Record<string, number>>} Round
 * @typedef {(options: {enableAutoPipelining: boolean}) => Promise<WithLock>} Connect makes a new client
 * @typedef {(connect: Connect) => Promise<Round>} Workload
 */

/**
 * @template T
 * @param {number} length
 * @param {(index: number) => Promise<T>} task
 */
const together = (length, task) => Promise.all(Array.from({ length }, (_, index) => task(index)));

/** @param {number[]} values */
const sum = values => values.reduce((total, value) => total + value, 0);

/**
 * @param {number[]} values
 * @param {number} share
 */
const percentile = (values, share) => Float64Array.from(values).sort()[Math.round(share * (values.length - 1))] ?? NaN;

const doNothing = async () => {};

/**
 * Each caller takes and releases a name of its own.
 * @param {number} callers
 * @returns {Workload}
 */
const cycles = callers => async connect => {
  // Auto-pipelining saves writes when there are many callers, and only delays a lone one.
  const withLock = await connect({ enableAutoPipelining: callers > 1 });

  /** @param {number} ms */
  async function cyclesPerSecond(ms) {
    const start = performance.now();
    let running = true;
    setTimeout(() => { running = false; }, ms);
    const counts = await together(callers, async caller => {
      const name = `lock:${caller}`;
      let count = 0;
      for (; running; count++) await withLock(name, doNothing);
      return count;
    });
    return sum(counts) / (performance.now() - start) * 1000;
  }

  return async () => {
    await cyclesPerSecond(100);
    return { 'cycles/s': await cyclesPerSecond(400) };
  };
};

/**
 * 32 waiters in 8 clients take one name, hold it for 1 ms and pause for 1 ms.
 * @type {Workload}
 */
async function hot(connect) {
  const [clients, waitersEach, unmeasured, measured] = [8, 4, 300, 1500];
  // Auto-pipelining makes the peers' longest waits several times longer here.
  const lockers = await together(clients, () => connect({ enableAutoPipelining: false }));

  return async () => {
    const start = performance.now() + unmeasured;
    const end = start + measured;
    /** @type {number[]} */
    const waits = [];
    let holders = 0;

    /** @param {WithLock} withLock */
    async function takeTurns(withLock) {
      let turns = 0;
      for (let asked = performance.now(); asked < end; asked = performance.now()) {
        await withLock('hot', async () => {
          const got = performance.now();
          if (++holders > 1) throw new Error('two held the lock at once');
          // A wait that is unfinished at the end counts for as long as it had lasted.
          if (got > start) waits.push(Math.min(got, end) - asked);
          if (got > start && got <= end) turns++;
          if (got <= end) await sleep(1);
          holders--;
        });
        await sleep(1);
      }
      return turns;
    }

    const turns = await Promise.all(Array.from({ length: waitersEach }, () => lockers.map(takeTurns)).flat());
    return {
      'acquisitions/s': sum(turns) / measured * 1000,
      'p99 wait, ms': percentile(waits, 0.99),
      'Jain fairness': sum(turns) ** 2 / (turns.length * sum(turns.map(count => count ** 2))),
    };
  };
}

/** @type {Record<string, Workload>} */
exports.workloads = { solo: cycles(1), wide: cycles(64), hot };
