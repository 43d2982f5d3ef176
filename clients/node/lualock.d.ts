/// <reference types="node" />

/**
 * A client from node-redis's `createClient`, `createCluster` or `createSentinel`, or ioredis's `Redis` or `Cluster`.
 * Only what all of them have is listed, so that any version fits and neither library's types are needed.
 */
interface RedisClient {
  sendCommand(...args: never[]): unknown;
  duplicate(...args: never[]): unknown;
  connect(): Promise<unknown>;
}

/** Is empty where TypeScript does not know `Symbol.asyncDispose`. */
type Scoped = SymbolConstructor extends { readonly asyncDispose: infer Key }
  ? { readonly [K in Key & symbol]: () => Promise<void> }
  : {};

export interface LockOptions {
  /** The lease in ms, from 10 ms to 30 days. The default is 30,000. */
  ttl?: number | undefined;
  /** Shown to operators: printable text of at most 256 bytes. */
  label?: string | undefined;
  /** Asks for a number that rises with every grant. */
  fence?: boolean | undefined;
  /** Makes the hold a read lock: any number may hold it together, and none beside an exclusive holder. */
  shared?: boolean | undefined;
  /** Makes the hold shared by at most so many. A request with another limit waits until the holders have gone. */
  semaphore?: number | undefined;
  /** Keeps the lock taken for so many ms from the grant, even if its holder releases or dies. Not for shared holds. */
  minHold?: number | undefined;
  /** Lets no lease reach past so many ms from the grant. The hold is lost a tenth of its TTL before that. */
  maxHold?: number | undefined;
}

export interface WaitOptions extends LockOptions {
  /** The longest wait in ms. 0 tries once. The default is no limit. */
  timeout?: number | undefined;
  /** Cancels the wait, which then rejects with the signal's reason. It does not end a hold. */
  signal?: AbortSignal | undefined;
}

/** Takes locks by way of a client that stays yours. A string name is sent as UTF-8. Holds are not re-entrant. */
export class Locker {
  constructor(client: RedisClient);
  /** Takes a fixed lease, or rejects with a HeldError. */
  tryAcquire(name: string | Uint8Array, options?: LockOptions): Promise<Lock>;
  /** Waits its turn for a fixed lease. A timeout is a HeldError, or an UnavailableError if Redis was not answering. */
  acquire(name: string | Uint8Array, options?: WaitOptions): Promise<Lock>;
  /**
   * Waits its turn, renews the lease while `work` runs, and releases. If the lock was lost
   * meanwhile, it rejects with a LostError whose cause is whatever `work` threw.
   */
  withLock<T>(name: string | Uint8Array, work: (lock: Lock) => T | PromiseLike<T>, options?: WaitOptions): Promise<T>;
  /** Tells who holds the lock and how many wait. The answer may be out of date, so it is for people to read. */
  inspect(name: string | Uint8Array): Promise<LockState>;
}

/**
 * A hold. Declared with `await using`, it is renewed from there on, and released where the scope ends.
 * That release throws only a LostError, as `withLock` does.
 */
export interface Lock extends Scoped {
  /** The value at the key: a version 7 UUID, then a space and the label if there is one. */
  readonly token: string;
  /** Set if it was asked for. */
  readonly fence: number | undefined;
  /** Aborts when the hold ends. Unless that is by release, its reason is a LostError. */
  readonly signal: AbortSignal;
  /** Makes the lease last at least `ttl` ms from now, by default the lock's own TTL. It cannot pass `maxHold`. */
  extend(ttl?: number): Promise<void>;
  /** Rejects with a LostError if the hold had ended. A second call repeats the first one's answer. */
  release(): Promise<void>;
}

export interface LockState {
  /** At most 1,000, the first to expire first. The lock is free if there is none. */
  readonly holders: Holder[];
  /** Is true for a read lock or a semaphore. */
  readonly shared: boolean;
  /** The places in the queue. A dead waiter's lasts up to 5 s. */
  readonly waiters: number;
}

export interface Holder {
  /** It is empty if the key is no lock. */
  readonly token: Buffer;
  /** What is left of its lease in ms: Infinity if it never expires. */
  readonly remaining: number;
}

/** Someone else has the lock. */
export class HeldError extends Error {
  /** The holder's token. It is empty if the key is no lock. */
  readonly holder: Buffer;
  /** What was left of its lease in ms: Infinity if it never expires. */
  readonly remaining: number;
  constructor(message: string, holder: Buffer, remaining: number);
}

/** The hold has ended, and the work may have overlapped with another holder's. */
export class LostError extends Error {}

/** Redis did not answer in time. */
export class UnavailableError extends Error {}

/** An argument was refused, and nothing was sent. */
export class InvalidError extends Error {}

export {};
