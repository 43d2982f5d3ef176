/// <reference types="node" />

/** A connected client from node-redis's `createClient`. Only what is used is listed, so that any version fits. */
interface Connection {
  readonly isOpen: boolean;
  readonly isReady?: boolean;
  sendCommand(args: Array<string | Buffer>, options?: object): Promise<unknown>;
  duplicate(overrides?: object): Connection;
  connect(): Promise<unknown>;
  disconnect(): Promise<unknown>;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  on(event: 'error', listener: () => void): unknown;
  unref(): void;
}

export interface LockOptions {
  /** The lease in ms, from 10 ms to 30 days. The default is 30,000. */
  ttl?: number | undefined;
  /** Shown to operators: printable text of at most 256 bytes. */
  label?: string | undefined;
  /** Asks for a number that rises with every grant. */
  fence?: boolean | undefined;
}

export interface WaitOptions extends LockOptions {
  /** The longest wait in ms. 0 tries once. The default is no limit. */
  timeout?: number | undefined;
  /** Cancels the wait, which then rejects with the signal's reason. It does not end a hold. */
  signal?: AbortSignal | undefined;
}

/** Takes locks over a connection that stays yours. A string name is sent as UTF-8. Holds are not re-entrant. */
export class Locker {
  constructor(connection: Connection);
  /** Takes a fixed lease, or rejects with a HeldError. */
  tryAcquire(name: string | Uint8Array, options?: LockOptions): Promise<Lock>;
  /** Waits its turn for a fixed lease. A timeout is a HeldError, or an UnavailableError if Redis was not answering. */
  acquire(name: string | Uint8Array, options?: WaitOptions): Promise<Lock>;
  /**
   * Waits its turn, renews the lease while `work` runs, and releases. If the lock was lost
   * meanwhile, it rejects with a LostError whose cause is whatever `work` threw.
   */
  withLock<T>(name: string | Uint8Array, work: (lock: Lock) => T | PromiseLike<T>, options?: WaitOptions): Promise<T>;
}

export interface Lock {
  /** The value at the key: a version 7 UUID, then a space and the label if there is one. */
  readonly token: string;
  /** Set if it was asked for. */
  readonly fence: number | undefined;
  /** Aborts when the hold ends. Unless that is by release, its reason is a LostError. */
  readonly signal: AbortSignal;
  /** Makes the lease last at least `ttl` ms from now, by default the lock's own TTL. */
  extend(ttl?: number): Promise<void>;
  /** Rejects with a LostError if the hold had ended. A second call repeats the first one's answer. */
  release(): Promise<void>;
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
