'use strict';

// These options ask for replies as Buffers, and for commands in order. returnBuffers is for node-redis 4, and
// typeMapping for later versions, where 36 is RESP's "$". Each version ignores the other's option. asap is turned off,
// because as a client's default it would let a release overtake an earlier request.
const RAW_IN_ORDER = {
  returnBuffers: true, typeMapping: { 36: Buffer }, asap: false, timeout: undefined, abortSignal: undefined,
};

// These turn off whatever would queue, refuse or add a command, or change a reply.
const PLAIN = {
  url: undefined, RESP: 2, legacyMode: false, readonly: false, pingInterval: 0, commandOptions: undefined,
  commandsQueueMaxLength: undefined, clientSideCache: undefined, emitInvalidate: false,
  maintNotifications: 'disabled', disableClientInfo: true,
};

/**
 * Opens a connection of our own.
 * @param {any} Client the library's class for one server
 * @param {any} options with any URL already parsed
 * @param {(cause: Error) => void} onBreak
 * @returns {import('../wire/types').OwnSession}
 */
function open(Client, options, onBreak) {
  // A socket that is still connecting can only be closed through a signal.
  const hangUp = new AbortController();
  const reconnectStrategy = () => new Error('lualock dials again by itself');
  const socket = { ...options.socket, socketTimeout: undefined, signal: hangUp.signal, reconnectStrategy };
  const client = new Client({ ...options, ...PLAIN, socket });
  const disconnect = async () => client.disconnect();
  client.on('error', onBreak).unref();
  return {
    ready: client.connect(),
    isReady: () => client.isReady,
    send: command => client.sendCommand(command, RAW_IN_ORDER),
    afterWrite: callback => setImmediate(callback),
    subscribe: (channel, listener) => client.subscribe(channel, listener),
    close() {
      // disconnect() rejects if the connection has already ended.
      disconnect().catch(() => {});
      hangUp.abort();
    },
  };
}

/**
 * @param {any} Client
 * @param {string} role keeps apart the connections that have different logins
 * @param {any} options
 * @returns {import('../wire/types').HostAddress}
 */
function address(Client, role, options) {
  const { host = 'localhost', port } = options.socket ?? {};
  const id = `${role} ${host}:${port}/${options.database ?? 0}`;
  return { id, host, open: onBreak => open(Client, options, onBreak) };
}

exports.RAW_IN_ORDER = RAW_IN_ORDER;
exports.address = address;
