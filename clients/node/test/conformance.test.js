'use strict';

const assert = require('node:assert/strict');
const { readFileSync, readdirSync } = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { Script, companion, scripts } = require('../src/scripts');
const { setUp } = require('./harness');

const published = join(__dirname, '../../../scripts');
const packaged = join(__dirname, '../scripts');
const { companions, cases } = JSON.parse(readFileSync(join(published, 'conformance.json'), 'utf8'));

const RAW = { returnBuffers: true, typeMapping: { 36: Buffer } };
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

for (const { name, steps, keys } of cases) {
  test(`conformance: ${name}`, async t => {
    const { redis } = await setUp(t);
    const send = (...words) => redis.sendCommand(words.map(bytes), RAW);
    for (const step of steps) {
      const script = step.script && (scripts[step.script] ?? new Script(join(published, `${step.script}.lua`)));
      const reply = script ? script.run(redis, step.keys.map(bytes), step.args.map(bytes)) : send(...step.command);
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
