'use strict';

module.exports = require('../../clients/node/eslint.config');
