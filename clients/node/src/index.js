'use strict';

const { HeldError, InvalidError, LostError, UnavailableError } = require('./errors');
const { Locker } = require('./locker');

/** @type {typeof import('../lualock')} */
module.exports = { Locker, HeldError, InvalidError, LostError, UnavailableError };
