'use strict';

// Each version of node-redis ignores the other's options: returnBuffers is for 4, and typeMapping for later ones,
// where 36 is RESP's "$". A client's default of asap would let a release overtake.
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
  // Only a signal reaches a socket that is still connecting.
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
      // It refuses if the connection has ended already.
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
