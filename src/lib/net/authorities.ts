import { readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { readTextFile } from '../text/decode.js';
import type { Environment } from '../text/environment.js';

const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** Node's own authorities, the system's (where company ones are installed, and Go looks), and those named. */
export async function authoritiesOf(env: Environment): Promise<string[]> {
  const files = [...SYSTEM_BUNDLES, env.NODE_EXTRA_CA_CERTS ?? ''];
  for (const folder of (env.SSL_CERT_DIR ?? '').split(delimiter).filter(Boolean)) {
    files.push(...(await readdir(folder).catch(() => [])).map((name) => join(folder, name)));
  }
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  if (env.SSL_CERT_FILE) texts.push(await readTextFile(env.SSL_CERT_FILE, 'SSL_CERT_FILE'));
  const found = [...rootCertificates, ...texts]
    .join('\n')
    .match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  return [...new Map(found?.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

/** As in Go, a chain may end at any of the authorities. OpenSSL alone would want one that signs itself. */
export function trusting(
  ca: string | string[] | undefined,
  client: { cert?: string; key?: string } = {},
): SecureContext {
  return createSecureContext({ ca, ...client, allowPartialTrustChain: true });
}
