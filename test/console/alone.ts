import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadSettings } from '../../src/console/config.js';
import { startConsole } from '../../src/console/server.js';
import { freePort } from '../../src/lib/tools/process.js';
import { keyPair } from './keys.js';
import { blankPages } from './support.js';

export const CLIENT = { id: '12-pawl.apps.example', secret: 'a_very~secret-word' };

/** In a folder of its own, for the current test. */
export function fileWith(text) {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-console-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'file'), text);
  return join(dir, 'file');
}

/** A console with OIDC and no worker, for the current test. It knows one cluster. */
export async function consoleBefore(oidc, roles, { env, port, pages } = {}) {
  const listen = `127.0.0.1:${port ?? (await freePort())}`;
  const config = {
    version: 1,
    url: `http://${listen}`,
    signingKey: fileWith(keyPair().pem),
    oidc: { clientId: CLIENT.id, clientSecretFromEnv: 'SECRET', ...oidc },
    roles,
  };
  const file = fileWith(JSON.stringify(config));
  const settings = await loadSettings(file, { SECRET: CLIENT.secret, ...env });
  const runs = {
    clusters: async () => ({ clusters: [{ name: 'prod' }] }),
    hasWorker: async (taskQueue) => taskQueue === 'pawl',
  };
  const server = await startConsole({ runs, settings, listen, pages: pages ?? blankPages(dirname(file)), log() {} });
  onTestFinished(server.close);
  return { url: server.url, settings };
}
