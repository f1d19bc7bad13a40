import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { create } from 'tar';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { published } from '../../../lab/programs.js';
import { findTool } from '../../../src/lib/tools/index.js';
import { cacheDir, findProgram } from '../../../src/lib/tools/install.js';
import { currentPlatform } from '../../../src/lib/tools/program.js';
import { authority, certificateFor, proxyTo, serve } from '../../releases/servers.js';

const { os, arch } = currentPlatform();
const TEMPORAL = `temporal_cli_1.7.0_${os}_${arch}.tar.gz`;
const HELM = `helm-v4.2.0-${os}-${arch}.tar.gz`;
const SCRIPT = '#!/bin/sh\necho it runs\n';

let dir;
let server;
let files;
let requests;
let options;
let logged;

beforeEach(async () => {
  dir = mkdtempSync(join(tmpdir(), 'pawl tools $(x) '));
  [files, requests, logged] = [new Map(), [], []];
  server = createServer((request, response) => {
    requests.push(request.url);
    const file = files.get(request.url);
    if (typeof file === 'function') file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = { PATH: join(dir, 'bin'), PAWL_CACHE: join(dir, 'cache') };
  options = { env, baseUrl: `http://127.0.0.1:${server.address().port}`, log: (line) => logged.push(line) };
});
afterEach(() => {
  server.close().closeAllConnections();
  rmSync(dir, { recursive: true });
});

const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const outputOf = async (program) => (await promisify(execFile)(program)).stdout;
const toolsDir = () => join(dir, 'cache', 'tools', `${os}-${arch}`);

function write(path, content, mode = 0o755) {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileSync(join(dir, path), content, { mode });
  return join(dir, path);
}

function archiveOf(member) {
  write(join('source', member), SCRIPT);
  create({ file: join(dir, 'archive'), cwd: join(dir, 'source'), gzip: true, sync: true }, [member]);
  return readFileSync(join(dir, 'archive'));
}

function publishTemporal(archive = archiveOf('temporal')) {
  files.set(`/v1.7.0/${TEMPORAL}`, archive);
  options.sha256 = sha256(archive);
  return archive;
}

function findInAnotherProcess() {
  const script = `const { findTool } = await import('./src/lib/tools/index.ts');
    process.stdout.write(await findTool('temporal', JSON.parse(process.argv[1])));`;
  return spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script, JSON.stringify(options)]);
}

it('takes a program from PATH, passing over folders and files that cannot run', async () => {
  mkdirSync(join(dir, 'a', 'helm'), { recursive: true });
  write('b/helm', SCRIPT, 0o644);
  const helm = write('c/helm', SCRIPT);
  options.env.PATH = ['a', 'b', 'c'].map((each) => join(dir, each)).join(':');
  expect(await findTool('helm', options)).toBe(helm);
  expect([...logged, ...requests]).toEqual([]);
});

it('places the cache by PAWL_CACHE, then an absolute XDG_CACHE_HOME, then HOME', () => {
  expect(cacheDir({ PAWL_CACHE: '/a', XDG_CACHE_HOME: '/b', HOME: '/c' })).toBe('/a');
  expect(cacheDir({ XDG_CACHE_HOME: '/b', HOME: '/c' })).toBe('/b/pawl');
  expect(cacheDir({ XDG_CACHE_HOME: 'b', HOME: '/c' })).toBe('/c/.cache/pawl');
});

describe('with a conda client', () => {
  it('installs the pinned package from conda-forge alone', async () => {
    write(
      'bin/mamba',
      `#!${process.execPath}
      const fs = require('node:fs');
      const bin = process.argv[process.argv.indexOf('--prefix') + 1] + '/bin';
      fs.mkdirSync(bin, { recursive: true });
      fs.writeFileSync(bin + '/helm', process.argv.slice(2).join(' '), { mode: 0o755 });`,
    );
    const helm = await findTool('helm', options);
    expect(readFileSync(helm, 'utf8')).toMatch(/^create .* --override-channels -c conda-forge kubernetes-helm=4.2.0$/);
    expect(logged).toEqual([expect.stringMatching(/installing 4.2.0 .* with mamba/)]);
    expect(requests).toEqual([]);
  });

  it("says why it failed, and turns to the makers' release", async () => {
    write('bin/micromamba', '#!/bin/sh\necho nothing provides it >&2\nexit 1\n');
    publishTemporal();
    expect(await outputOf(await findTool('temporal', options))).toBe('it runs\n');
    expect(logged[1]).toContain('nothing provides it');
  });
});

describe("from the makers' release", () => {
  it('downloads once, and says so once', async () => {
    const archive = archiveOf(`${os}-${arch}/helm`);
    const name = `helm-v4.2.0-${os}-${arch}.tar.gz`;
    files.set(`/${name}`, (response) => response.writeHead(302, { location: '/moved' }).end());
    files.set('/moved', archive);
    options.sha256 = sha256(archive);
    const [helm, same] = await Promise.all([findTool('helm', options), findTool('helm', options)]);
    expect([same, await findTool('helm', options)]).toEqual([helm, helm]);
    expect(await outputOf(helm)).toBe('it runs\n');
    expect(requests).toHaveLength(2);
    expect(logged).toEqual([expect.stringContaining(name)]);
  });

  it.each([
    ['temporal', `/v1.7.0/${TEMPORAL}`, '/v1.7.0/checksums.txt', 'temporal'],
    ['helm', `/${HELM}`, `/${HELM}.sha256sum`, `${os}-${arch}/helm`],
  ])('refuses another %s, also where its host vouches for it', async (name, file, checksums, member) => {
    const archive = archiveOf(member);
    files.set(file, archive).set(checksums, `${sha256(archive)}  ${file.split('/').at(-1)}\n`);
    await expect(findTool(name, options)).rejects.toThrow(/has SHA-256 \w{64}, and not [0-9a-f]{64}/);
    expect(readdirSync(toolsDir())).toEqual([]);
  });

  it('downloads nothing for a platform with no digest', async () => {
    const release = () => ({ baseUrl: options.baseUrl, file: 'rare', sha256: undefined });
    const finding = findProgram({ name: 'rare', version: '1', condaPackage: 'rare', release }, options);
    await expect(finding).rejects.toThrow(/knows no SHA-256 of rare.*Put rare on PATH/s);
    expect(requests).toEqual([]);
  });

  it('takes a bare program with a bare digest', async () => {
    files.set('/bare', SCRIPT).set('/bare.sha256', sha256(SCRIPT));
    const release = () => published({ baseUrl: options.baseUrl, file: 'bare', checksums: 'bare.sha256' });
    const path = await findProgram({ name: 'bare', version: '1', condaPackage: 'bare', release }, options);
    expect(await outputOf(path)).toBe('it runs\n');
  });

  it("finds a lab program's digest among those of other files", async () => {
    files.set('/v1/SUMS', `${sha256('other')}  other\r\n${sha256(SCRIPT).toUpperCase()} *./dist/bare\r\n`);
    const release = await published({ baseUrl: options.baseUrl, file: 'v1/bare', checksums: 'v1/SUMS' });
    expect(release.sha256).toBe(sha256(SCRIPT));
  });

  it('goes through the proxy that the environment names', async () => {
    publishTemporal();
    const proxy = await proxyTo(server.address().port);
    options.env.HTTP_PROXY = proxy.url;
    expect(await outputOf(await findTool('temporal', { ...options, baseUrl: 'http://tools.test' }))).toBe('it runs\n');
    expect(proxy.tunnels).toEqual([{ host: 'tools.test:80' }]);
  });

  it('trusts the authority in SSL_CERT_FILE, and names that variable', async () => {
    publishTemporal();
    const secure = await serve(({ path }) => ({ body: files.get(path) }), await certificateFor('127.0.0.1'));
    options.baseUrl = secure.url;
    await expect(findTool('temporal', options)).rejects.toThrow(/certificate.*SSL_CERT_FILE/);
    options.env.SSL_CERT_FILE = write('ca.pem', authority.cert);
    expect(await outputOf(await findTool('temporal', options))).toBe('it runs\n');
  });

  const breakOff = (response) => response.writeHead(200, { 'content-length': 99 }).write('x', () => response.destroy());
  it.each([
    ['an altered file', () => files.set(`/v1.7.0/${TEMPORAL}`, 'altered'), /has SHA-256 \w+, and not/],
    ['a missing file', () => files.delete(`/v1.7.0/${TEMPORAL}`), /tar.gz: HTTP 404/],
    ['an archive without the program', () => publishTemporal(archiveOf('README')), /does not hold temporal/],
    ['a download that breaks off', () => files.set(`/v1.7.0/${TEMPORAL}`, breakOff), /Cannot fetch .*tar.gz: aborted/],
  ])('refuses %s, and keeps nothing', async (_name, spoil, message) => {
    publishTemporal();
    spoil();
    await expect(findTool('temporal', options)).rejects.toMatchObject({
      name: 'Refusal',
      causes: [{ message: expect.stringMatching(message), remedy: expect.stringContaining('Put temporal on PATH') }],
    });
    expect(readdirSync(toolsDir())).toEqual([]);
  });

  it('names a cache that cannot be written', async () => {
    write('cache', 'a file');
    await expect(findTool('temporal', options)).rejects.toThrow(/ENOTDIR.*PAWL_CACHE/);
  });

  it('gives two processes that install at once the same program', async () => {
    const archive = publishTemporal();
    const waiting = [];
    files.set(`/v1.7.0/${TEMPORAL}`, (response) => {
      if (waiting.push(response) === 2) for (const each of waiting) each.end(archive);
    });
    const other = findInAnotherProcess();
    const [mine, [theirs]] = await Promise.all([findTool('temporal', options), once(other.stdout, 'data')]);
    expect(String(theirs)).toBe(mine);
    expect(await outputOf(mine)).toBe('it runs\n');
    expect(readdirSync(toolsDir())).toEqual(['temporal-1.7.0']);
  });

  it('starts over after a killed install, and clears its remains once they are old', async () => {
    const archive = publishTemporal();
    const other = findInAnotherProcess();
    files.set(`/v1.7.0/${TEMPORAL}`, (response) => response.write(archive.subarray(0, 9), () => other.kill('SIGKILL')));
    await once(other, 'exit');
    const [remains] = readdirSync(toolsDir());
    utimesSync(join(toolsDir(), remains), 0, 0);
    publishTemporal();
    expect(await outputOf(await findTool('temporal', options))).toBe('it runs\n');
    expect(readdirSync(toolsDir())).toEqual(['temporal-1.7.0']);
  });

  it('replaces an install that has lost its program', async () => {
    publishTemporal();
    rmSync(await findTool('temporal', options));
    expect(await outputOf(await findTool('temporal', options))).toBe('it runs\n');
  });
});
