// The interfaces between the lock's logic, the routing, and the two Redis libraries.

import type { Fault } from './faults';

/** A string is all ASCII, so each of its characters is one byte. Strings are much cheaper to send than Buffers. */
export type Key = string | Buffer;

export type Command = Array<string | Buffer>;

/** One connection, made by the user's Redis library. It never dials again, and never sends a command twice. */
export interface Session {
  /** Resolves once it is logged in. It is missing if the session can be used at once. */
  ready?: Promise<unknown> | undefined;
  isReady(): boolean;
  /** Strings in the reply are Buffers, and integers are numbers. */
  send(command: Command): Promise<any>;
  /** A library may delay a write, to send many commands together. This calls back once the last `send` is written. */
  afterWrite(callback: () => void): void;
  close(): void;
}

export interface OwnSession extends Session {
  ready: Promise<unknown>;
  /** A session is used either for `subscribe` or for `send`, never for both. */
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
}

/** A server, with the settings that it takes to reach it. */
export interface Address<S extends Session = Session> {
  /** Addresses with the same id share a connection. */
  id: string;
  /** `onBreak` is called when the connection fails, and before the commands in flight are rejected. */
  open(onBreak: (cause: Error) => void): S;
  /** Tells whether it is better to go on waiting on a silent connection, because no other can take its place. */
  isIrreplaceable?(): boolean;
}

export interface HostAddress extends Address<OwnSession> {
  host: string;
}

/** Knows which server has a key. */
export interface Topology {
  /** Returns a promise if `route` must wait for it. */
  prepare?(): Promise<void> | undefined;
  route(key: Key): Address;
  /** Returns a server on which hand-offs of that lock can be heard. */
  routeSubscription(key: Key): Address<OwnSession>;
  /** Tells whether a server still belongs to the deployment. */
  includes?(address: Address): boolean;
  /** Learns from a fault, and may return another in its place. */
  report?(address: Address, fault: Fault): Fault;
  /** Returns where to repeat a request that got MOVED or ASK. */
  redirect?(key: Key, fault: Fault, from: Address): Address | undefined;
}

/** What the router needs to know of the user's client. */
export interface Driver {
  hasKeyPrefix: boolean;
  isClosed(): boolean;
  /** Returns the library's own error for a closed client. */
  closedError?(): Promise<unknown>;
  topology(pool: import('./pool').Pool): Topology;
}

export interface ClusterSettings {
  /** The nodes that can be asked for the slots. There may be none until the user's client has connected. */
  seeds(): HostAddress[];
  /** Takes an address as the Cluster announces it. */
  node(host: string, port: number): HostAddress;
}

export interface SentinelSettings {
  service: string;
  /** Resolves once the other functions can be called. */
  load?(): Promise<unknown>;
  seeds(): HostAddress[];
  /** Both take an address as a Sentinel announces it. `peer` is missing if only the seeds may be used. */
  master(host: string, port: number): HostAddress;
  peer?: ((host: string, port: number) => HostAddress) | undefined;
}
