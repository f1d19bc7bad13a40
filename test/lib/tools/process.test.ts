import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, it } from 'vitest';
import { freePort, retryOnPortClash, spawnTethered } from '../../../src/lib/tools/process.js';

it('passes arguments as text, and reports the pid, output and status of the program itself', async () => {
  const script = 'console.log(JSON.stringify([process.pid, process.env.WORD, process.argv[1]])); process.exitCode = 7';
  const text = `"a b" $(echo c) ; 'd' *`;
  const run = spawnTethered(process.execPath, ['-e', script, text], { env: { WORD: 'word' } });
  expect(await run.exited).toBe(7);
  expect(JSON.parse(run.output())).toEqual([run.child.pid, 'word', text]);
});

it('reports a program that does not exist', async () => {
  const run = spawnTethered('/no/such/program', []);
  expect(await run.exited).toBe(127);
  expect(run.output()).toContain('/no/such/program');
});

it('kills a program that ignores the request to stop', async () => {
  const script = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); console.log('up')";
  const run = spawnTethered(process.execPath, ['-e', script]);
  await once(run.child.stdout, 'data');
  await run.stop(50);
  expect(await run.exited).toBe('SIGKILL');
});

it('ends the program when its parent gets kill -9', async () => {
  const port = await freePort();
  const child = `require('node:net').createServer().listen(${port}, '127.0.0.1', () => console.log('up'))`;
  const script = `const { spawnTethered } = await import('./src/lib/tools/process.ts');
    spawnTethered(process.execPath, ['-e', process.argv[1]]).child.stdout.pipe(process.stdout);`;
  const parent = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script, child]);
  await once(parent.stdout, 'data');
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  await once(socket.resume(), 'connect');
  parent.kill('SIGKILL');
  await expect.poll(() => socket.destroyed, { timeout: 30_000 }).toBe(true);
});

it('never hands out a port twice', async () => {
  expect(new Set(await Promise.all(Array.from({ length: 500 }, freePort))).size).toBe(500);
});

it('starts again after a port clash, and after nothing else', async () => {
  const listen = async (port) => {
    const server = createServer();
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return server;
  };
  const rival = await listen(await freePort());
  const ports = [rival.address().port, await freePort()];
  const server = await retryOnPortClash(() => listen(ports.shift()));
  expect(ports).toEqual([]);
  for (const each of [rival, server]) each.close();

  let attempts = 0;
  const broken = () => Promise.reject(new Error(`broken ${++attempts}`));
  await expect(retryOnPortClash(broken)).rejects.toThrow('broken 1');
});
