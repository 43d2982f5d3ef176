'use strict';

// Speaks to the driver. The file `run` gives the arguments.

const { createInterface } = require('node:readline');
const { Redis } = require('ioredis');
const { contended, uncontended } = require('./contenders');
const { dependencies } = require('./package.json');
const { workloads } = require('./workloads');

// A workload first runs unmeasured for this long, in ms, so that V8 has compiled its code.
const WARM_UP = 3000;

function describe() {
  const libraries = Object.entries(dependencies).map(([name, version]) => `${name} ${version}`);
  return {
    versions: [`Node ${process.versions.node}`, ...libraries].join(', '),
    groups: [{ name: 'Node', uncontended: Object.keys(uncontended), contended: Object.keys(contended) }],
  };
}

/**
 * @param {import('./contenders').Contender} contender
 * @param {string} url
 */
async function serve(contender, url) {
  /** @type {Redis[]} */
  const clients = [];
  /** @type {Map<string, import('./workloads').Round>} */
  const rounds = new Map();

  /** @param {string} name */
  async function prepare(name) {
    const workload = workloads[name];
    if (!workload) throw new Error(`there is no workload "${name}"`);
    const round = await workload(async options => {
      const redis = new Redis(url, { ...options, lazyConnect: true }).on('error', fail);
      clients.push(redis);
      await redis.connect();
      return contender(redis);
    });
    for (const end = performance.now() + WARM_UP; performance.now() < end;) await round();
    rounds.set(name, round);
    return round;
  }

  for await (const name of createInterface({ input: process.stdin })) {
    const round = rounds.get(name) ?? await prepare(name);
    console.log(JSON.stringify(await round()));
  }
  for (const redis of clients) redis.disconnect();
}

/** @param {unknown} error */
function fail(error) {
  console.error(error);
  process.exit(1);
}

// withLock reports a release that failed as a warning.
process.on('warning', warning => warning.name === 'LualockWarning' && fail(warning));

const [group, name = '', url] = process.argv.slice(2);
const contender = contended[name];
if (group === undefined) console.log(JSON.stringify(describe()));
else if (group === 'Node' && contender && url) serve(contender, url).catch(fail);
else fail('usage: run [Node CONTENDER URL]');
