'use strict';

// The parts of the wire that need no server.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { Duplex } = require('node:stream');
const { test } = require('node:test');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { Chain } = require('../src/wire/chain');
const { Pipe } = require('../src/wire/pipe');
const { Decoder, encode } = require('../src/wire/resp');

const bytes = text => Buffer.from(text, 'latin1');
const toError = message => new Error(message);

function openPipe() {
  const [writes, breaks] = [[], []];
  const socket = new Duplex({
    read() {},
    write(chunk, _, done) {
      writes.push(chunk.toString('latin1'));
      done();
    },
  });
  return { socket, writes, breaks, pipe: new Pipe(socket, toError, cause => breaks.push(cause.message)) };
}

test('text is sent as UTF-8, and a Buffer as it is', () => {
  const want = '*4\r\n$1\r\na\r\n$0\r\n\r\n$2\r\n\xc3\xa9\r\n$3\r\n\xff\r\n\r\n';
  assert.equal(encode(['a', '', 'é', bytes('\xff\r\n')]), want);
});

test('replies are the same however their bytes are split', () => {
  const stream = bytes('+OK\r\n-ERR no\r\n:-1\r\n:9007199254740991\r\n$-1\r\n*-1\r\n'
    + '*3\r\n$3\r\n\r\n\xff\r\n*0\r\n*1\r\n$0\r\n\r\n');
  const want = [bytes('OK'), toError('ERR no'), -1, 2 ** 53 - 1, null, null, [bytes('\r\n\xff'), [], [bytes('')]]];
  for (let size = 1; size <= stream.length; size++) {
    const [decoder, got] = [new Decoder(toError), []];
    for (let i = 0; i < stream.length; i += size) decoder.feed(stream.subarray(i, i + size), reply => got.push(reply));
    assert.deepEqual(got, want, `in chunks of ${size}`);
  }
});

test('a large reply in many chunks is neither copied nor parsed again for each', t => {
  const concat = Buffer.concat;
  let [copied, parsed] = [0, 0];
  t.after(() => { Buffer.concat = concat; });
  Buffer.concat = chunks => {
    const whole = concat(chunks);
    copied += whole.length;
    return whole;
  };
  const stream = bytes(`*10001\r\n${'-ERR no\r\n'.repeat(10_000)}$1000000\r\n${'x'.repeat(1_000_000)}\r\n`);
  const [decoder, got] = [new Decoder(() => ++parsed), []];
  for (let i = 0; i < stream.length; i += 1000) decoder.feed(stream.subarray(i, i + 1000), reply => got.push(reply));
  assert.deepEqual([got.length, got[0].length, got[0].at(-1).length, parsed], [1, 10_001, 1_000_000, 10_000]);
  assert.ok(copied < 2 * stream.length, `${copied} bytes were copied`);
});

test('a lone command leaves at once, and those behind it leave in batches and get their own replies', async () => {
  const { socket, writes, pipe } = openPipe();
  const commands = Array.from({ length: 20 }, (_, i) => ['ECHO', String(i)]);
  const replies = commands.map(command => pipe.send(command));
  assert.equal(writes.length, 2);
  await nextTurn();
  assert.deepEqual(writes, [[0, 1], [1, 17], [17, 20]].map(range => commands.slice(...range).map(encode).join('')));
  socket.push(commands.map((_, i) => `:${i}\r\n`).join(''));
  assert.deepEqual(await Promise.all(replies), [...commands.keys()]);
});

test('a close, or bytes that are no reply, fail the commands in flight', async () => {
  for (const received of [undefined, 'HTTP/1.1 400\r\n', ':1x\r\n', '$\r\n', '>1\r\n+push\r\n']) {
    const { socket, breaks, pipe } = openPipe();
    const reply = pipe.send(['PING']);
    if (received) socket.push(received);
    else socket.destroy();
    await assert.rejects(reply, error => error.message === breaks[0]);
    assert.ok(socket.destroyed);
  }
});

test('a command that is sent after a close fails', async () => {
  const { socket, pipe } = openPipe();
  await once(socket.destroy(), 'close');
  await assert.rejects(pipe.send(['PING']), /was closed/);
});

test('a reply to no command ends the connection', async () => {
  const { socket, breaks } = openPipe();
  socket.push('+OK\r\n');
  await once(socket, 'close');
  assert.match(breaks[0], /to no command/);
});

test('a chain keeps its order whichever value leaves', () => {
  for (const leaving of [0, 1, 2]) {
    const chain = new Chain();
    const nodes = [0, 1, 2].map(value => chain.add(value));
    assert.deepEqual([chain.delete(nodes[leaving]), chain.delete(nodes[leaving])], [true, false]);
    chain.add(3);
    assert.deepEqual([chain.size, chain.values()], [3, [0, 1, 2, 3].filter(value => value !== leaving)]);
    chain.clear();
    assert.deepEqual([chain.size, nodes.some(node => chain.delete(node))], [0, false]);
  }
});
