'use strict';

const { createHash } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');

/** @typedef {{source: Buffer, sha: string}} Script */

/**
 * @param {string} verb
 * @returns {Script}
 */
function load(verb) {
  const source = readFileSync(join(__dirname, '..', 'scripts', `${verb}.lua`));
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}

const scripts = {
  acquire: load('acquire'), extend: load('extend'), inspect: load('inspect'), release: load('release'),
  resume: load('resume'),
};

/**
 * Returns the key of a lock's queue, or of its last fence.
 * @param {import('./wire/types').Key} name
 * @param {'queue' | 'fence'} kind
 */
function companion(name, kind) {
  const text = name.toString('latin1');
  const key = `${text}:lualock:${kind}${/[{}]/.test(text) ? '' : `{${text}}`}`;
  return typeof name === 'string' ? key : Buffer.from(key, 'latin1');
}

/**
 * Reads a script's "ms left", which is -1 for a key that never expires.
 * @param {number} ms
 */
const timeLeft = ms => ms < 0 ? Infinity : ms;

exports.companion = companion;
exports.scripts = scripts;
exports.timeLeft = timeLeft;
