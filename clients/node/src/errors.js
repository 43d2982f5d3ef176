'use strict';

class HeldError extends Error {
  /** @override */
  name = 'HeldError';

  /**
   * @param {string} message
   * @param {Buffer} holder
   * @param {number} remaining
   */
  constructor(message, holder, remaining) {
    super(message);
    this.holder = holder;
    this.remaining = remaining;
  }
}

class LostError extends Error {
  /** @override */
  name = 'LostError';
}

class UnavailableError extends Error {
  /** @override */
  name = 'UnavailableError';
}

class InvalidError extends Error {
  /** @override */
  name = 'InvalidError';
}

/**
 * Makes a name or token safe to show in a log or a terminal.
 * @param {string | Buffer} bytes
 */
function quote(bytes) {
  return JSON.stringify(bytes.toString()).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, encodeURIComponent);
}

/** @param {string} message */
function warn(message) {
  process.emitWarning(message, 'LualockWarning');
}

exports.HeldError = HeldError;
exports.InvalidError = InvalidError;
exports.LostError = LostError;
exports.UnavailableError = UnavailableError;
exports.quote = quote;
exports.warn = warn;
