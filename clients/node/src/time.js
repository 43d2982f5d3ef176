'use strict';

// Every moment in this package is a reading of performance.now(), which is monotonic.

// setTimeout fires at once for anything longer, and a lease may be 30 days.
const MAX_DELAY = 2 ** 31 - 1;

/**
 * Calls back at that moment, and never earlier. Returns a function that cancels.
 * @param {number} moment
 * @param {() => void} callback
 */
function at(moment, callback, { keepsProcess = true } = {}) {
  /** @type {NodeJS.Timeout} */
  let timer;
  const arm = () => {
    const delay = Math.min(Math.max(moment - performance.now(), 1), MAX_DELAY);
    timer = setTimeout(() => performance.now() < moment ? arm() : callback(), delay);
    if (!keepsProcess) timer.unref();
  };
  arm();
  return () => clearTimeout(timer);
}

/**
 * Settles as the promise does, or with undefined once the moment has come or the signal has aborted.
 * @template T
 * @param {Promise<T>} promise
 * @param {number} moment
 * @param {AbortSignal} [signal]
 * @returns {Promise<T | undefined>}
 */
function until(promise, moment, signal) {
  return new Promise((resolve, reject) => {
    const stop = () => {
      cancel();
      signal?.removeEventListener('abort', stop);
      resolve(undefined);
    };
    const cancel = at(moment, stop);
    signal?.addEventListener('abort', stop);
    promise.then(resolve, reject).then(stop);
    if (signal?.aborted) stop();
  });
}

/**
 * @param {number} moment
 * @param {AbortSignal} [signal] ends the sleep early
 */
async function sleepUntil(moment, signal) {
  await until(new Promise(() => {}), moment, signal);
}

module.exports = { at, sleepUntil, until };
