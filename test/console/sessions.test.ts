import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../../src/console/config.js';
import { startConsole } from '../../src/console/server.js';
import { blankPages } from './support.js';

test("the token's URL sets a session cookie that scripts cannot read, and logging out clears it", async () => {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-console-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const { url, entrance, close } = await startConsole({
    runs: { clusters: async () => ({ clusters: [{ name: 'lab' }] }) },
    settings: await loadSettings(undefined, {}),
    listen: '127.0.0.1:0',
    pages: blankPages(dir),
    log: () => {},
  });
  onTestFinished(close);
  expect((await fetch(`${url}/api/clusters`)).status).toBe(401);

  const set = (await fetch(entrance, { redirect: 'manual' })).headers.get('set-cookie');
  expect(set).toMatch(/^pawl-session-\d+=[^;]+; Path=\/; HttpOnly; SameSite=Lax$/);
  const headers = { cookie: set.split(';')[0], 'content-type': 'application/json' };
  expect(await (await fetch(`${url}/api/clusters`, { headers })).json()).toMatchObject({ clusters: [{ name: 'lab' }] });

  const out = await fetch(`${url}/auth/logout`, { method: 'POST', headers, body: '{}' });
  expect(out.headers.get('set-cookie')).toMatch(/^pawl-session-\d+=; Max-Age=0; Path=\//);
});
