'use strict';

const { withRetries, mayBeQueueRefusal } = require('./retry');
const { companion, scripts, timeLeft } = require('./scripts');

/**
 * @param {import('./wire/router').Router} router
 * @param {import('./wire/types').Key} name
 * @returns {Promise<import('../lualock').LockState>}
 */
async function inspect(router, name) {
  const [shared, waiters, ...pairs] = await withRetries('inspect', name, wanted => {
    const request = { script: scripts.inspect, args: () => [], wanted };
    return router.run({ ...request, keys: [name, companion(name, 'queue')] }).catch(error => {
      if (!mayBeQueueRefusal(error)) throw error;
      return router.run({ ...request, keys: [name] });
    });
  });
  const holders = [];
  for (let i = 0; i < pairs.length; i += 2) holders.push({ token: pairs[i], remaining: timeLeft(pairs[i + 1]) });
  return { shared: shared === 1, waiters, holders };
}

exports.inspect = inspect;
