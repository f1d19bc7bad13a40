import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { join } from 'node:path';
import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { ConstellationConfig } from '../../../config/worker-config.js';
import { edit } from '../../../kube/paths.js';
import { dig, isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';
import { bodyOf, request } from '../../../lib/net/http.js';
import { decodeText, readBytesIfPresent } from '../../../lib/text/decode.js';
import { urlWith } from '../../../lib/text/url.js';
import { booleanOf, parseYaml } from '../../../lib/text/yaml.js';
import { FIRST_LATER_MINOR } from '../cluster/join-config.js';
import type { Platform } from '../cluster/platform.js';
import type { Cloud } from '../input.js';
import { reaches } from '../versions.js';
import { type ImagePath, isRelease, shortPathOf } from './image-path.js';
import { type Measurements, parseMeasurements } from './measurements.js';

export interface VersionApi extends Pick<ConstellationConfig, 'versionApi' | 'publicKey'> {
  signal?: AbortSignal | undefined;
  /** A folder whose files go before the API's, for a release. */
  saved?(version: string): Promise<string | undefined>;
}

const DEFAULT_BASE = 'https://cdn.confidential.cloud';
const LARGEST_FILE = 1024 * 1024;
const RELEASE_KEY =
  'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEf8F1hpmwE+YCFXzjGtaQcrL6XZVTJmEe5iSLvG1SyQSAew7WdMKF6o9t8e2TFuCkzlOhhlws2OHWbiFZnFWCFw==';
const DEVELOPMENT_KEY =
  'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAELcPl4Ik+qZuH4K049wksoXK/Os3Zb92PDCpM7FZAINQF88s1TZS/HmRXYk62UJ4eqPduvUnJmXhNikhLbMi6fw==';

/** The cloud's own name for an image. */
export async function resolveImage(api: VersionApi, image: ImagePath, platform: Platform): Promise<string> {
  const cloud = needed(platform.cloud, 'provider');
  const response = await get(api, image, 'info.json');
  const info = parseJson(decodeText(response.body, response.source));
  if (info === undefined)
    throw refusal(
      'constellation/image-info-not-json',
      say`${{ source: response.source }} is not JSON.`,
      "Check the version API's address, or the saved file.",
    );
  assertDescribes(info, image, response.source);
  const region = cloud === 'aws' ? needed(platform.region, 'region') : undefined;
  const reference = hasLists(image)
    ? entryOf(info, platform, region)?.reference
    : dig(info, cloud, region ?? firstLayoutKey(cloud, platform));
  if (typeof reference !== 'string' || !reference) {
    throw refusal(
      'constellation/no-image',
      say`${{ source: response.source }} has no image for ${{ platform: describe(platform) }}.`,
      'Choose a version that has one.',
    );
  }
  return platform.marketplace ? marketplaceReference(reference, image, cloud) : reference;
}

/** An image's measurements, once their signature has been verified and they are seen to be this image's. */
export async function fetchMeasurements(api: VersionApi, image: ImagePath, platform: Platform): Promise<Measurements> {
  const cloud = needed(platform.cloud, 'provider');
  const file = hasLists(image) ? 'measurements.json' : `csp/${cloud}/measurements.json`;
  const [{ body, source }, signature] = await Promise.all([get(api, image, file), get(api, image, `${file}.sig`)]);
  const key = publicKeyOf(api.publicKey ?? (isRelease(image) ? RELEASE_KEY : DEVELOPMENT_KEY));
  if (!verify('sha256', body, key, Buffer.from(signature.body.toString(), 'base64'))) {
    throw refusal(
      'constellation/bad-signature',
      say`${{ source }} fails its signature check.`,
      'Check the version API and the configured public key.',
    );
  }
  const signed = parseYaml(body.toString(), source, { asWritten: true });
  const what = say`The measurements in ${{ source }}`;
  if (hasLists(image)) {
    assertDescribes(signed, image, source);
    const entry = entryOf(signed, platform);
    if (!entry)
      throw refusal(
        'constellation/no-measurements',
        say`${{ source }} has nothing for ${{ platform: describe(platform) }}.`,
        'Give the measurements yourself.',
      );
    return parseMeasurements(withBooleans(entry.measurements), 'later', what);
  }
  const [csp, path] = [String(dig(signed, 'csp')), String(dig(signed, 'image'))];
  if (csp.toLowerCase() !== cloud || path !== shortPathOf(image)) throw misplaced(source, `${path} on ${csp}`);
  return parseMeasurements(withBooleans(dig(signed, 'measurements')), 'early', what);
}

/** Measurements are read as text, so that all-digit hex keeps its digits. This gives `warnOnly` its type back. */
export function withBooleans(measurements: unknown): unknown {
  if (!isJsonObject(measurements)) return measurements;
  const typed = (entry: unknown) => edit(entry, ['warnOnly'], (text) => booleanOf(text) ?? text);
  return Object.fromEntries(Object.entries(measurements).map(([index, entry]) => [index, typed(entry)]));
}

/** The layout follows the image's version, whatever the cluster's. */
function hasLists({ version }: ImagePath): boolean {
  return reaches(version, FIRST_LATER_MINOR);
}

async function get({ versionApi = DEFAULT_BASE, signal, saved }: VersionApi, image: ImagePath, file: string) {
  const folder = isRelease(image) ? await saved?.(image.version) : undefined;
  const body = folder && (await readBytesIfPresent(join(folder, file), "the image's saved file"));
  if (body) return { body, source: join(folder, file) };

  const { ref, stream, version } = image;
  const path = ['constellation', hasLists(image) ? 'v2' : 'v1', 'ref', ref, 'stream', stream, version];
  const url = urlWith(versionApi, ...path, 'image', ...file.split('/'));
  const response = await request(url, { env: process.env, signal, maxBytes: LARGEST_FILE });
  if (response.status === 404) {
    throw refusal(
      'constellation/not-in-version-api',
      say`The version API has no ${{ source: response.source }}.`,
      "Check the image's version and the API's address, or save the file in the catalogue.",
    );
  }
  bodyOf(response);
  return response;
}

function assertDescribes(document: unknown, image: ImagePath, source: string): void {
  const [ref = '', stream = '', version = ''] = ['ref', 'stream', 'version'].map((key) => String(dig(document, key)));
  if (ref === image.ref && stream === image.stream && version === image.version) return;
  throw misplaced(source, shortPathOf({ ref, stream, version }));
}

function misplaced(source: string, other: string) {
  return refusal(
    'constellation/describes-other-image',
    say`${{ source }} describes another image: ${{ other }}.`,
    'Check the version API.',
  );
}

function entryOf(document: unknown, { cloud, variant }: Platform, region?: string): JsonObject | undefined {
  const list = dig(document, 'list');
  const entries = (Array.isArray(list) ? list : [])
    .filter(isJsonObject)
    .filter((entry) => String(entry.csp).toLowerCase().replace('stackit', 'openstack') === cloud)
    .filter((entry) => region === undefined || entry.region === region);
  if (new Set(entries.map((entry) => entry.attestationVariant)).size > 1) needed(variant, 'attestationVariant');
  return entries.find((entry) => variant === undefined || entry.attestationVariant === variant);
}

function firstLayoutKey(cloud: Cloud, { variant }: Platform): string {
  if (cloud !== 'azure') return { gcp: 'sev-es', openstack: 'sev' }[cloud as string] ?? 'default';
  return needed(variant, 'attestationVariant') === 'azure-trustedlaunch' ? 'trustedlaunch' : 'cvm';
}

function marketplaceReference(reference: string, { version }: ImagePath, cloud: Cloud): string {
  if (cloud === 'openstack') return reference;
  if (cloud === 'qemu' || version.includes('-')) {
    throw refusal(
      'constellation/not-in-marketplace',
      say`No marketplace has ${{ version }} for ${{ cloud }}.`,
      'Turn useMarketplaceImage off.',
    );
  }
  if (cloud === 'gcp') return reference.replace('constellation-images', 'mpi-edgeless-systems-public');
  if (cloud === 'aws') return `resolve:ssm:/aws/service/marketplace/prod-77ylkenlkgufs/${version}`;
  const offer = { offer: 'constellation', publisher: 'edgelesssystems', sku: 'constellation' };
  return `constellation-marketplace-image://Azure?${new URLSearchParams({ ...offer, version: version.slice(1) })}`;
}

/** From PEM, or the base64 inside it. */
function publicKeyOf(text: string): KeyObject {
  try {
    const der = Buffer.from(text.replace(/-----[^-]+-----/g, ''), 'base64');
    const key = createPublicKey({ key: der, format: 'der', type: 'spki' });
    if (key.asymmetricKeyType === 'ec') return key;
  } catch {
    // Refused below.
  }
  throw refusal(
    'constellation/bad-public-key',
    'The configured public key is not an ECDSA public key.',
    'Give it in PEM, or as the base64 inside.',
  );
}

function needed<T>(value: T | undefined, field: string): T {
  if (value !== undefined) return value;
  throw refusal(
    'constellation/setting-unknown',
    say`The cluster does not say what its ${{ field }} is.`,
    `Give "${field}" in the request.`,
  );
}

function describe({ cloud, variant, region }: Platform): string {
  return [cloud, variant, region].filter(Boolean).join(', ');
}
