'use strict';

// What the package promises as a whole: its API, its types, and the programs that were written against it.

const assert = require('node:assert/strict');
const { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { test } = require('node:test');
const lualock = require('lualock');
const { runNode, setUp, url } = require('./harness');

const root = join(__dirname, '..');
const read = name => readFileSync(join(root, name), 'utf8');

test('the declared API is the one in api.txt', () => {
  const withoutComments = read('lualock.d.ts').replace(/\/\*\*[^]*?\*\/|^\/\/.*/gm, '');
  const declared = withoutComments.split('\n').filter(line => line.trim());
  const listed = read('api.txt').split('\n').filter(line => line && !line.startsWith('#'));
  assert.deepEqual(declared, listed);
});

test('the code has the names that are declared, and no others', async t => {
  const declared = (type, pattern) => {
    const [body] = read('api.txt').match(new RegExp(`^export \\w+ ${type} [^]*?^}`, 'm'));
    return [...body.matchAll(pattern)].map(([, name]) => name).sort();
  };
  const members = object => [object, Object.getPrototypeOf(object)].flatMap(Object.getOwnPropertyNames).sort();
  const { locker } = await setUp(t);
  const lock = await locker.tryAcquire('job');
  assert.deepEqual(members(locker), declared('Locker', /^ {2}(\w+)/gm));
  assert.deepEqual(members(lock), ['constructor', ...declared('Lock', /^ {2}(?:readonly )?(\w+)/gm)]);
  const classes = [...read('api.txt').matchAll(/^export class (\w+)/gm)].map(([, name]) => name);
  assert.deepEqual(Object.keys(lualock).sort(), classes.sort());
});

test('import finds the same names as require', async () => {
  const imported = await import('lualock');
  for (const [name, value] of Object.entries(lualock)) assert.equal(imported[name], value);
});

test('loading the package loads no Redis library', async t => {
  const program = "require('lualock'); console.log(Object.keys(require.cache).filter(f => /node_modules/.test(f)))";
  assert.equal(await runNode(t, ['-e', program]), '[]');
});

test('the oldest versions that the package allows are the ones that are tested', () => {
  for (const [name, range] of Object.entries(JSON.parse(read('package.json')).peerDependencies)) {
    assert.equal(range, `>=${require(`${name}-oldest/package.json`).version}`);
  }
});

for (const library of ['redis', 'redis-oldest']) {
  test(`a program for the released client runs on ${library}`, async t => {
    await setUp(t);
    assert.equal(await runNode(t, ['released-program.js', library, url]), 'done');
  });
}

test("the README's programs run as printed", async t => {
  await setUp(t);
  const programs = [...read('README.md').matchAll(/^```js\n(import [^]*?)^```/gm)].map(([, program]) => program);
  assert.equal(programs.length, 2);
  for (const program of programs) {
    const output = await runNode(t, ['--input-type=module', '-e', program], { REDIS_URL: url });
    assert.match(output, /^sending invoice 42 under fence \d{16}$/);
  }
});

/** Compiles a file of types/ in a project that depends on this package, and returns the path of the result. */
async function compile(t, name, ...flags) {
  const project = mkdtempSync(join(tmpdir(), 'lualock-types-'));
  t.after(() => rmSync(project, { recursive: true }));
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(root, join(project, 'node_modules', 'lualock'));
  for (const library of ['@types', 'redis', 'redis-oldest', 'ioredis', 'ioredis-oldest']) {
    symlinkSync(join(root, 'node_modules', library), join(project, 'node_modules', library));
  }
  const source = join(project, `${name}.mts`);
  copyFileSync(join(__dirname, 'types', `${name}.mts`), source);
  const common = ['--ignoreConfig', '--strict', '--module', 'nodenext', '--target', 'es2022', '--types', 'node'];
  await runNode(t, [join(root, 'node_modules', '.bin', 'tsc'), ...common, ...flags, source]);
  return join(project, `${name}.mjs`);
}

test('the types accept every kind of client', async t => {
  // The libraries' own declarations are not ours to check. Ours are checked by tools/node.sh lint.
  assert.ok(await compile(t, 'clients', '--lib', 'es2022', '--skipLibCheck'));
});

test('a lock that is declared with await using is renewed, released, and reports a loss', async t => {
  await setUp(t);
  const program = await compile(t, 'using', '--lib', 'es2022,esnext.disposable', '--skipLibCheck');
  assert.equal(await runNode(t, [program], { REDIS_URL: url }), 'done');
});
