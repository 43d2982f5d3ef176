'use strict';

// Each library in its renewing form, with a lease of 30 s and no limit on the wait.

const { Mutex } = require('redis-semaphore');
const { default: Redlock } = require('redlock');
const { Locker } = require('../../clients/node');

const TTL = 30_000;

/**
 * @typedef {(name: string, work: () => Promise<void>) => Promise<void>} WithLock
 * @typedef {(redis: import('ioredis').Redis) => WithLock} Contender
 */

/** @type {Contender} */
function lualock(redis) {
  const locker = new Locker(redis);
  return (name, work) => locker.withLock(name, work, { ttl: TTL });
}

/**
 * @param {{retryDelay?: number, retryJitter?: number}} retries
 * @returns {Contender}
 */
const redlock = retries => redis => {
  const locker = new Redlock([redis], { retryCount: -1, ...retries });
  return (name, work) => locker.using([name], TTL, work);
};

/**
 * @param {{retryInterval?: number}} retries
 * @returns {Contender}
 */
function redisSemaphore(retries) {
  const options = { lockTimeout: TTL, acquireTimeout: Infinity, ...retries };
  return redis => async (name, work) => {
    const mutex = new Mutex(redis, name, options);
    await mutex.acquire();
    try {
      await work();
    } finally {
      await mutex.release();
    }
  };
}

/** @type {Record<string, Contender>} */
const uncontended = { lualock, 'redlock': redlock({}), 'redis-semaphore': redisSemaphore({}) };

/** @type {Record<string, Contender>} */
const contended = {
  ...uncontended,
  'redlock 1 ms': redlock({ retryDelay: 1, retryJitter: 0 }),
  'redis-semaphore 1 ms': redisSemaphore({ retryInterval: 1 }),
};

exports.contended = contended;
exports.uncontended = uncontended;
