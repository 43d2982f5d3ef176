'use strict';

const { performance } = require('node:perf_hooks');
const { UnavailableError, quote } = require('./errors');
const { sleepUntil, until } = require('./time');
const { Fault, transientOrThrow } = require('./wire/faults');

const COMMAND_TIMEOUT = 3000;
const RESEND_PAUSE = 50;
const QUEUE_REFUSALS = ['NOPERM', 'CROSSSLOT', 'TRYAGAIN', 'NONLOCAL', 'OOM', 'ERR'];

/**
 * @param {string} verb
 * @param {import('./wire/types').Key} name
 * @param {Fault | undefined} fault the latest one
 */
function unavailable(verb, name, fault) {
  const message = `cannot ${verb} lock ${quote(name)}: Redis did not answer in time`;
  return new UnavailableError(message, { cause: fault?.cause });
}

/**
 * Repeats an attempt through transient faults, for one command timeout or until the signal aborts.
 * @template {{}} T
 * @param {string} verb
 * @param {import('./wire/types').Key} name
 * @param {(wanted: () => boolean) => Promise<T>} attempt must send nothing once it is no longer wanted
 * @param {AbortSignal} [signal]
 */
async function withRetries(verb, name, attempt, signal) {
  const giveUpAt = performance.now() + COMMAND_TIMEOUT;
  let wanted = true;
  let fault;
  do {
    try {
      const result = await until(attempt(() => wanted), giveUpAt, signal);
      if (result !== undefined) return result;
    } catch (error) {
      fault = transientOrThrow(error);
      await sleepUntil(performance.now() + RESEND_PAUSE, signal);
    }
  } while (performance.now() < giveUpAt && !signal?.aborted);
  wanted = false;
  throw unavailable(verb, name, fault);
}

/**
 * Tells whether a script might run without the queue's key: an ACL may deny that key, or its Cluster slot may be
 * another than the lock's, or be migrating. A full server refuses a new place, and a plain ERR may be a command that
 * the script was denied on the queue.
 * @param {unknown} error
 */
function mayBeQueueRefusal(error) {
  return error instanceof Fault && QUEUE_REFUSALS.includes(error.code);
}

exports.COMMAND_TIMEOUT = COMMAND_TIMEOUT;
exports.withRetries = withRetries;
exports.mayBeQueueRefusal = mayBeQueueRefusal;
exports.unavailable = unavailable;
