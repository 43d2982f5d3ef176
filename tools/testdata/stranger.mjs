// Holds the lock "job" while a command runs: stranger.mjs redis|ioredis COMMAND...

import { execFileSync } from 'node:child_process';
import { Locker } from 'lualock';

const [name, command, ...args] = process.argv.slice(2);
const path = new URL(process.env.LUALOCK_URL).pathname;
const library = await import(name);
const redis = name === 'ioredis' ? new library.Redis({ path }) : await library.createClient({ socket: { path } }).connect();

await new Locker(redis).withLock('job', () => execFileSync(command, args, { stdio: 'inherit' }));
await redis.quit();
