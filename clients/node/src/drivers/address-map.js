'use strict';

/**
 * Applies node-redis's nodeAddressMap or ioredis's natMap to an address that a server has announced.
 * @param {any} map an object or a function, if the user has set one
 * @param {string} host
 * @param {number} port
 * @returns {{host: string, port: number}}
 */
function translate(map, host, port) {
  const announced = `${host}:${port}`;
  return (typeof map === 'function' ? map(announced) : map?.[announced]) ?? { host, port };
}

exports.translate = translate;
