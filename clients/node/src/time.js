'use strict';

const { performance } = require('node:perf_hooks');

// This package has two kinds of time. A pause or a timeout ends at a plain number, on the monotonic clock of
// performance.now(). Anything that depends on a lease ends at a Moment.

// A timer does not count the time that the host is suspended, so we wake this often to read the clocks.
const CLOCK_CHECK = 1000;
// A longer wait is split into several timers. `at` leaves an empty timer list behind for each distinct delay, and this
// limit bounds their number.
const LONGEST_TIMER = 10_000;

/**
 * A point in time on two clocks. It has come as soon as either clock says so.
 *
 * Neither clock is enough alone. The monotonic one may stand still while the host is suspended,
 * and the wall clock may be set back. The lease on the server runs on in both cases.
 */
class Moment {
  /**
   * @param {number} monotonic
   * @param {number} wall
   */
  constructor(monotonic, wall) {
    this.monotonic = monotonic;
    this.wall = wall;
  }

  static now() {
    return new Moment(performance.now(), Date.now());
  }

  /** @param {number} ms */
  plus(ms) {
    return new Moment(this.monotonic + ms, this.wall + ms);
  }

  /** Returns the ms until this moment, by the clock that leaves fewer. */
  remaining(now = Moment.now()) {
    return Math.min(this.monotonic - now.monotonic, this.wall - now.wall);
  }

  /**
   * Returns the later of the two moments, counted from fresh readings of both clocks. A wall time from
   * before the clock was set back lies too far ahead. If we kept it, it would hide the next suspension.
   * @param {Moment} other
   */
  orLater(other) {
    const now = Moment.now();
    return now.plus(Math.max(this.remaining(now), other.remaining(now)));
  }
}

/**
 * Calls back at that moment, and never earlier. Returns a function that cancels.
 * @param {number | Moment} moment
 * @param {() => void} callback
 */
function at(moment, callback, { keepsProcess = true } = {}) {
  /** @type {NodeJS.Timeout} */
  let timer;
  const remaining = () => typeof moment === 'number' ? moment - performance.now() : moment.remaining();
  const longest = typeof moment === 'number' ? LONGEST_TIMER : CLOCK_CHECK;
  const arm = () => {
    const delay = Math.min(Math.max(Math.ceil(remaining()), 1), longest);
    timer = setTimeout(() => remaining() > 0 ? arm() : callback(), delay);
    if (!keepsProcess) timer.unref();
  };
  arm();
  // Node keeps one list of timers for each delay. It drops a list that becomes empty, unless the last timer in it was
  // unreferenced. So we unreference the timer first, and the next call need not build the list again.
  return () => clearTimeout(timer.unref());
}

/** @type {WeakMap<AbortSignal, Set<() => void>>} */
const abortCallbacks = new WeakMap();

/** @this {AbortSignal} */
function callAbortCallbacks() {
  for (const callback of abortCallbacks.get(this) ?? []) callback();
}

/**
 * Calls back when the signal aborts. Returns a function that cancels.
 * All callbacks share one listener, since Node warns of a leak when a signal has more than ten.
 * @param {AbortSignal} signal
 * @param {() => void} callback
 */
function onAbort(signal, callback) {
  const callbacks = abortCallbacks.get(signal) ?? new Set();
  abortCallbacks.set(signal, callbacks.add(callback));
  if (callbacks.size === 1) signal.addEventListener('abort', callAbortCallbacks);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', callAbortCallbacks);
  };
}

/**
 * Settles as the promise does, or with undefined once the moment has come or the signal has aborted.
 * @template T
 * @param {Promise<T>} promise
 * @param {number} moment
 * @param {AbortSignal} [signal]
 * @param {{keepsProcess?: boolean}} [options]
 * @returns {Promise<T | undefined>}
 */
function until(promise, moment, signal, options) {
  return new Promise((resolve, reject) => {
    /** @param {T} [value] */
    const stop = value => {
      cancelTimer();
      stopListening?.();
      resolve(value);
    };
    const cancelTimer = at(moment, stop, options);
    const stopListening = signal && onAbort(signal, stop);
    promise.then(stop, error => {
      reject(error);
      stop();
    });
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

exports.Moment = Moment;
exports.at = at;
exports.sleepUntil = sleepUntil;
exports.until = until;
