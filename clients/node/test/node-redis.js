'use strict';

// The node-redis under test. package.json installs the newest as "redis" and the oldest supported as "redis-oldest".
const name = process.env.LUALOCK_TEST_NODE_REDIS ?? 'redis';

const { createClient, createCluster } = require(name);
const { version } = require(`${name}/package.json`);

module.exports = { createClient, createCluster, version };
