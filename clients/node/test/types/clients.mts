// This compiles only if every kind of client fits without a cast, on a TypeScript that knows nothing of `using`.

import { Cluster, Redis } from 'ioredis';
import { Locker, type Lock, type LockState } from 'lualock';
import { RESP_TYPES, createClient, createCluster, createSentinel } from 'redis';
import * as oldest from 'redis-oldest';
import oldestIoredis from 'ioredis-oldest';

new Locker(createClient({ RESP: 2 }).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }));
new Locker(createCluster({ rootNodes: [] }));
new Locker(createSentinel({ name: 'locks', sentinelRootNodes: [] }));
new Locker(oldest.createClient());
new Locker(oldest.createCluster({ rootNodes: [] }));
new Locker(new Redis());
new Locker(new Cluster([]));
new Locker(new oldestIoredis.default());
new Locker(new oldestIoredis.Cluster([]));
// @ts-expect-error A URL is no client.
new Locker('redis://localhost');

const locker = new Locker(createClient());
export const count: number = await locker.withLock('job', (lock: Lock) => lock.token.length, { semaphore: 5 });
export const state: LockState = await locker.inspect(Buffer.from('job'));
// @ts-expect-error A try has no timeout.
await locker.tryAcquire('job', { timeout: 1 });
