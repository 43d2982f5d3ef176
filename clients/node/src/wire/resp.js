'use strict';

// Version 2 of the Redis protocol, which every server and proxy speaks.

const [SIMPLE, ERROR, INTEGER, BULK, ARRAY] = Buffer.from('+-:$*');
const [CR, MINUS, ZERO] = [0x0d, 0x2d, 0x30];
const NOT_ASCII = /[\x80-\uffff]/;
const INCOMPLETE = Symbol('incomplete');

/**
 * Returns the command as Latin-1 text, in which each character stands for one byte.
 * @param {import('./types').Command} command
 */
function encode(command) {
  let text = `*${command.length}\r\n`;
  for (const word of command) {
    const bytes = typeof word === 'string' && !NOT_ASCII.test(word) ? word : Buffer.from(word).toString('latin1');
    text += `$${bytes.length}\r\n${bytes}\r\n`;
  }
  return text;
}

/**
 * Reads replies from a stream of bytes. Strings become Buffers, and integers become numbers.
 *
 * A large reply comes in many chunks, and must take time in proportion to its size. So the elements that have been
 * read are kept, and the chunks of a string are joined only when it is complete.
 */
class Decoder {
  #toError;
  /** @type {Buffer} */
  #data = Buffer.alloc(0);
  #offset = 0;
  /** @type {Buffer[]} the bytes of an element that is not complete */
  #chunks = [];
  /** How many more bytes that element needs, at the least. */
  #missing = 0;
  /** @type {Array<{elements: unknown[], length: number}>} the arrays that are not complete, outermost first */
  #arrays = [];

  /** @param {(message: string) => Error} toError makes the value of an error reply */
  constructor(toError) {
    this.#toError = toError;
  }

  /**
   * Calls back with each reply that is now complete. Throws if the bytes are no reply.
   * @param {Buffer} chunk
   * @param {(reply: unknown) => void} onReply
   */
  feed(chunk, onReply) {
    this.#data = chunk;
    if (this.#chunks.length > 0) {
      this.#chunks.push(chunk);
      this.#missing -= chunk.length;
      if (this.#missing > 0) return;
      this.#data = Buffer.concat(this.#chunks.splice(0));
    }
    this.#offset = 0;
    while (this.#offset < this.#data.length) {
      const start = this.#offset;
      const value = this.#read();
      if (this.#offset > this.#data.length) {
        this.#chunks.push(this.#data.subarray(start));
        this.#missing = this.#offset - this.#data.length;
        return;
      }
      if (value !== INCOMPLETE) this.#deliver(value, onReply);
    }
  }

  /**
   * Reads one element, or the head of an array. If bytes are missing, it leaves the offset past the end of the data.
   * @returns {unknown}
   */
  #read() {
    const data = this.#data;
    const type = data[this.#offset];
    const start = this.#offset + 1;
    let end = start;
    while (end < data.length && data[end] !== CR) end++;
    this.#offset = end + 2;
    if (this.#offset > data.length) return INCOMPLETE;

    switch (type) {
      case SIMPLE: return data.subarray(start, end);
      case ERROR: return this.#toError(data.toString('utf8', start, end));
      case INTEGER: return parseInteger(data, start, end);
      case BULK: return this.#readBulk(parseInteger(data, start, end));
      case ARRAY: return this.#startArray(parseInteger(data, start, end));
      default: throw malformed();
    }
  }

  /** @param {number} length */
  #readBulk(length) {
    if (length < 0) return null;
    const start = this.#offset;
    this.#offset += length + 2;
    return this.#offset > this.#data.length ? INCOMPLETE : this.#data.subarray(start, start + length);
  }

  /** @param {number} length */
  #startArray(length) {
    if (length <= 0) return length === 0 ? [] : null;
    this.#arrays.push({ elements: [], length });
    return INCOMPLETE;
  }

  /**
   * Adds a value to the array that it belongs to. A value that belongs to none is a reply.
   * @param {unknown} value
   * @param {(reply: unknown) => void} onReply
   */
  #deliver(value, onReply) {
    const array = this.#arrays.at(-1);
    if (!array) {
      onReply(value);
    } else if (array.elements.push(value) === array.length) {
      this.#arrays.pop();
      this.#deliver(array.elements, onReply);
    }
  }
}

const malformed = () => new Error('the server sent something that is not a Redis reply');

/**
 * @param {Buffer} data
 * @param {number} start
 * @param {number} end
 * @returns {number}
 */
function parseInteger(data, start, end) {
  const isNegative = data[start] === MINUS;
  const first = isNegative ? start + 1 : start;
  if (first === end) throw malformed();
  let value = 0;
  for (let i = first; i < end; i++) {
    const digit = Number(data[i]) - ZERO;
    if (digit < 0 || digit > 9) throw malformed();
    value = value * 10 + digit;
  }
  return isNegative ? -value : value;
}

exports.Decoder = Decoder;
exports.encode = encode;
