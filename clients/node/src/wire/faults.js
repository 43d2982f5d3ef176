'use strict';

// These lists follow the table of transient replies in docs/protocol.md. The last four codes are our own words.
const TRANSIENT_CODES = new Set([
  'LOADING', 'BUSY', 'READONLY', 'MASTERDOWN', 'NOREPLICAS', 'CLUSTERDOWN', 'TRYAGAIN',
  'MAXCLIENTS', 'NONLOCAL', 'PROXYDOWN', 'PROXYLOST',
]);
const PROXY_DOWN = new Set(['ERR Connection refused', 'no upstream host']);
const PROXY_LOST = new Set([
  'ERR unknown', 'ERR Connection reset by peer', 'ERR Connection timed out', 'ERR Operation timed out',
  'ERR Broken pipe', 'ERR No route to host', 'ERR Host is unreachable', 'ERR Host is down',
  'ERR Network is unreachable', 'upstream failure', 'upstream protocol error',
]);
// Before version 7, Redis wraps the error of a command that a script ran.
const WRAPPED_CODE = /^ERR Error running script .*?script: ?\d+: -?([A-Z]{3,}) /;
const TLS_REFUSAL = /CERT|^ERR_TLS_|^ERR_SSL_|^UNABLE_TO_/;

/**
 * Tells a server's error reply from an error of the library or the network. Neither library is loaded here, so it goes
 * by the names of their classes. A bundler may have changed those names, so it also looks at the text.
 * @param {Error} error
 */
function isReply(error) {
  for (let type = Object.getPrototypeOf(error); type; type = Object.getPrototypeOf(type)) {
    if (['ErrorReply', 'ReplyError'].includes(type.constructor.name)) return true;
  }
  return /^[A-Z]{3,} /.test(error.message);
}

/**
 * Returns the word that classifies a refusal by the server or by TLS, or '' for any other error.
 * @param {Error & {code?: unknown}} error
 */
function refusalCode(error) {
  const text = String(error.message);
  if (PROXY_DOWN.has(text)) return 'PROXYDOWN';
  if (PROXY_LOST.has(text)) return 'PROXYLOST';
  if (TLS_REFUSAL.test(String(error.code))) return 'TLS';
  if (!isReply(error)) return '';
  if (text.includes('to access a non local key')) return 'NONLOCAL';
  if (text.includes('while the cluster is down')) return 'CLUSTERDOWN';
  if (text.startsWith('ERR max number of clients')) return 'MAXCLIENTS';
  return WRAPPED_CODE.exec(text)?.[1] ?? /^[A-Z]+\b/.exec(text)?.[0] ?? 'ERR';
}

/** Why one attempt at a request has no result. Users never see a Fault: they get its cause. */
class Fault {
  /** The script may have changed something, so a failed acquire must be withdrawn. */
  mayHaveRun = false;
  /** The request was given to the connection, and neither a result nor a refusal came. */
  unanswered = false;
  /** The request is known to have left this process before the hold's deadline. */
  leftInTime = false;
  /** @type {Promise<unknown> | undefined} the reply, which comes if the request was only stuck and runs after all */
  lateReply;

  /**
   * Makes the fault of a request that never left.
   * @param {Error} cause
   */
  constructor(cause, code = refusalCode(cause)) {
    this.cause = cause;
    this.code = code;
    /** Sending the request again could help. */
    this.transient = code === '' || TRANSIENT_CODES.has(code);
  }

  /**
   * Makes the fault of a request that the library rejected while its connection lived.
   * @param {Error} cause
   */
  static rejected(cause) {
    const fault = new Fault(cause);
    fault.unanswered = fault.code === 'PROXYLOST';
    // A script that fails halfway keeps its earlier writes.
    fault.mayHaveRun = ['', 'ERR', 'NONLOCAL', 'OOM', 'PROXYLOST', 'WRONGTYPE'].includes(fault.code);
    return fault;
  }

  /**
   * Makes the fault of a request that was in flight when we gave up on its connection.
   * @param {Error} cause
   * @param {Promise<unknown>} lateReply
   */
  static lost(cause, lateReply) {
    return Object.assign(new Fault(cause, ''), { mayHaveRun: true, unanswered: true, lateReply });
  }
}

/**
 * Returns the error for a request when no server could say where to send it. The request itself was never sent, even if
 * our questions to those servers were. The error is transient if any server's error was.
 * @param {unknown[]} errors one for each server that was asked
 */
function noRoute(errors) {
  const error = errors.find(each => each instanceof Fault && each.transient) ?? errors[0];
  return error instanceof Fault ? new Fault(error.cause, error.code) : error;
}

/**
 * Returns the error if it is a transient fault. Otherwise it throws what the user should see.
 * @param {unknown} error
 */
function transientOrThrow(error) {
  if (!(error instanceof Fault)) throw error;
  if (!error.transient) throw error.cause;
  return error;
}

exports.Fault = Fault;
exports.noRoute = noRoute;
exports.transientOrThrow = transientOrThrow;
