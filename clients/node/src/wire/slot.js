'use strict';

const SLOTS = 16384;

/**
 * Returns a key's Cluster slot: the CRC-16 of its hash tag, or of the whole key if it has no tag.
 * @param {import('./types').Key} name
 */
function slotOf(name) {
  const key = typeof name === 'string' ? Buffer.from(name) : name;
  const open = key.indexOf('{');
  const close = open < 0 ? -1 : key.indexOf('}', open);
  let crc = 0;
  for (const byte of close > open + 1 ? key.subarray(open + 1, close) : key) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}

exports.SLOTS = SLOTS;
exports.slotOf = slotOf;
