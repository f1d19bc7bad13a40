import { generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { sha256 } from '../../src/releases/digest.js';
import type { Measurements } from '../../src/upgrades/constellation/sources/measurements.js';

const EARLY_IMAGES = ['v2.6.0', 'v2.7.0', 'v2.7.1'];
const LATER_IMAGES = ['v2.23.1', 'v2.24.0'];
export const VARIANT = 'gcp-sev-es';

export function referenceOf(version: string): string {
  return `projects/constellation-images/global/images/Lab-${version.replaceAll('.', '-')}`;
}

export function imageVersionOf(reference: string): string | undefined {
  return /\/Lab-(v[\d-]+)$/.exec(reference)?.[1]?.replaceAll('-', '.');
}

/** What a machine of this image attests to. Registers 4 and 9 differ between images. */
export function measurementsOf(version: string): Measurements {
  const measured = (text: string, warnOnly = false) => ({ expected: sha256(text), warnOnly });
  return {
    1: measured('firmware', true),
    4: measured(`boot ${version}`),
    9: measured(`initrd ${version}`),
    15: { expected: '0'.repeat(64), warnOnly: false },
  };
}

export interface LabVersionApi {
  url: string;
  /** In PEM. */
  publicKey: string;
  /** By path. A test may change them. */
  files: Map<string, string>;
  /** Serves a file with its signature. */
  publish(path: string, content: string): void;
  /** Every path that was asked for. */
  requests: string[];
  stop(): Promise<void>;
}

export function imageFolder(layout: 'v1' | 'v2', version: string, ref = '-', stream = 'stable'): string {
  return `/constellation/${layout}/ref/${ref}/stream/${stream}/${version}/image`;
}

/** Stands in for upstream's CDN, on loopback and with a key of its own. It has the lab's images, for GCP. */
export async function startVersionApi(): Promise<LabVersionApi> {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const files = new Map<string, string>();
  const requests: string[] = [];
  const publish = (path: string, content: string) => {
    files.set(path, content).set(`${path}.sig`, sign('sha256', Buffer.from(content), privateKey).toString('base64'));
  };
  const release = (version: string) => ({ ref: '-', stream: 'stable', version });
  for (const version of EARLY_IMAGES) {
    const folder = imageFolder('v1', version);
    files.set(`${folder}/info.json`, JSON.stringify({ ...release(version), gcp: { 'sev-es': referenceOf(version) } }));
    const signed = { csp: 'GCP', image: version, measurements: measurementsOf(version) };
    publish(`${folder}/csp/gcp/measurements.json`, JSON.stringify(signed));
  }
  for (const version of LATER_IMAGES) {
    const folder = imageFolder('v2', version);
    const listOf = (entry: object) =>
      JSON.stringify({ ...release(version), list: [{ csp: 'GCP', attestationVariant: VARIANT, ...entry }] });
    files.set(`${folder}/info.json`, listOf({ reference: referenceOf(version) }));
    publish(`${folder}/measurements.json`, listOf({ measurements: measurementsOf(version) }));
  }

  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    publicKey: publicKey.export({ type: 'spki', format: 'pem' }).toString(),
    files,
    publish,
    requests,
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
