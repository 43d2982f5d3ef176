'use strict';

const assert = require('node:assert/strict');
const { readFileSync, readdirSync } = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { driverFor } = require('../src/drivers');
const { companion, scripts } = require('../src/scripts');
const { Router } = require('../src/wire/router');
const { slotOf } = require('../src/wire/slot');
const { setUp } = require('./harness');

const published = join(__dirname, '../../../scripts');
const packaged = join(__dirname, '../scripts');
const { companions, cases } = JSON.parse(readFileSync(join(published, 'conformance.json'), 'utf8'));

const bytes = text => Buffer.from(text, 'latin1');

function assertMatches(got, want) {
  if (want?.between) {
    assert.ok(typeof got === 'number' && got >= want.between[0] && got <= want.between[1], `${got}: ${want.between}`);
  } else if (Array.isArray(want)) {
    assert.equal(got.length, want.length);
    want.forEach((element, i) => assertMatches(got[i], element));
  } else {
    assert.equal(Buffer.isBuffer(got) ? got.toString('latin1') : got, want);
  }
}

test('the packaged scripts are the published ones', () => {
  assert.deepEqual(readdirSync(packaged), Object.keys(scripts).map(verb => `${verb}.lua`));
  for (const file of readdirSync(packaged)) {
    assert.ok(readFileSync(join(packaged, file)).equals(readFileSync(join(published, file))), `${file} differs`);
  }
});

test('companion keys are named as published', () => {
  assert.ok(companions.length > 0 && cases.length > 0);
  for (const { name, queue, fence } of companions) {
    assert.deepEqual(companion(bytes(name), 'queue'), bytes(queue));
    assert.deepEqual(companion(bytes(name), 'fence'), bytes(fence));
  }
});

test("a key's slot is the one that a Cluster gives it", () => {
  // These are the answers of CLUSTER KEYSLOT.
  const slots = { '123456789': 12739, 'foo': 12182, 'a{foo}b{bar}': 12182, 'foo{}{bar}': 8363, 'foo{{bar}}zap': 4015 };
  for (const [key, slot] of Object.entries(slots)) assert.equal(slotOf(bytes(key)), slot, key);
});

for (const { name, steps, keys } of cases) {
  test(`conformance: ${name}`, async t => {
    const { redis, client } = await setUp(t);
    const router = new Router(driverFor(client));
    const send = (...words) => redis.sendCommand(words.map(bytes), { returnBuffers: true });
    const run = step => router.run({
      script: scripts[step.script], keys: step.keys.map(bytes), args: () => step.args.map(bytes), wanted: () => true,
    }).catch(fault => { throw fault.cause; });
    for (const step of steps) {
      const reply = step.script ? run(step) : send(...step.command);
      if (step.error) await assert.rejects(reply, error => error.message.includes(step.error));
      else assertMatches(await reply, step.reply);
    }
    assert.equal(await redis.dbSize(), keys.length);
    for (const { key, type, ttl, value } of keys) {
      assertMatches(await send('TYPE', key), type);
      assertMatches(await send('PTTL', key), ttl);
      if (value !== undefined) assertMatches(await send('GET', key), value);
    }
  });
}
