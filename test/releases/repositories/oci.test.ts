import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { sha256 } from '../../../src/releases/digest.js';
import { folderWith, refusalOf } from '../../lib/text/support.js';
import { authority, certificateFor, serve } from '../servers.js';
import { configMap, metadata, releasesFor } from '../support.js';

const PLANE = { type: 'ControlPlaneProvider', name: 'demo' };
const LOGIN = { OCI_USERNAME: 'robot', OCI_PASSWORD: 'robot-password' };
const BASIC = `Basic ${Buffer.from('robot:robot-password').toString('base64')}`;
const digestOf = (content) => `sha256:${sha256(content)}`;
/** Unique, because downloads are cached by digest. */
const components = (name) => `${configMap(name)}# ${randomUUID()}\n`;
const nameIn = async (releases, version) =>
  (await releases.renderProvider(PLANE, version, 'n')).objects[1].metadata.name;

/** A stand-in for a registry by the distribution specification, with one tag a page and its blobs on another origin. */
async function registry(artifacts, { basic = false, damage = '' } = {}) {
  const tls = await certificateFor('127.0.0.1');
  const blobs = new Map();
  const manifests = new Map();
  for (const [tag, files] of Object.entries(artifacts)) {
    const layers = Object.entries(files).map(([title, content]) => {
      blobs.set(digestOf(content), content);
      return { digest: digestOf(content), annotations: { 'org.opencontainers.image.title': title } };
    });
    const body = JSON.stringify({
      schemaVersion: 2,
      layers,
      annotations: { 'org.opencontainers.image.created': '2026-02-03T04:05:06Z' },
    });
    manifests.set(tag, body).set(digestOf(body), body);
  }
  const state = { issued: 0 };
  const store = await serve(({ path }) => ({ body: blobs.get(path.slice(1)) + (damage === 'blob' ? '#' : '') }), tls);
  const auth = await serve(({ url, headers, body }) => {
    const form = new URLSearchParams(body || url.search);
    const known = headers.authorization === BASIC || form.get('refresh_token') === 'refresh-me';
    if (!known || form.get('scope') !== 'repository:team/demo:pull' || form.get('service') !== 'reg')
      return { status: 401 };
    return { body: { [body ? 'access_token' : 'token']: `issued-${++state.issued}` } };
  }, tls);
  const server = await serve(({ path, url, headers }) => {
    if (headers.authorization !== (basic ? BASIC : `Bearer issued-${state.issued}`)) {
      return {
        status: 401,
        headers: { 'www-authenticate': basic ? 'Basic realm="reg"' : `Bearer realm="${auth.url}/token",service="reg"` },
      };
    }
    const [kind, reference] = path.replace('/v2/team/demo/', '').split('/');
    if (kind === 'blobs') return { status: 307, headers: { location: `${store.url}/${reference}` } };
    if (kind === 'manifests') {
      const body = headers.accept.includes('oci.image.manifest') ? manifests.get(reference) : undefined;
      return (
        body && {
          body: body + (damage === 'manifest' ? ' ' : ''),
          headers: { 'docker-content-digest': digestOf(body) },
        }
      );
    }
    const [tag, more] = Object.keys(artifacts)
      .sort()
      .filter((each) => each > (url.searchParams.get('last') ?? ''));
    return { body: { tags: [tag] }, headers: more ? { link: `<${path}?last=${tag}>; rel="next"` } : {} };
  }, tls);
  const SSL_CERT_FILE = join(folderWith({ ca: authority.cert }), 'ca');
  const open = (env = LOGIN, suffix = '') =>
    releasesFor(
      { providers: [{ ...PLANE, url: `oci://127.0.0.1:${server.port}/team/demo${suffix}` }] },
      { SSL_CERT_FILE, ...env },
    );
  return { open, store, state, manifests };
}

describe('OCI artifacts', () => {
  it("lists tags, and finds files by each of the Operator's names", async () => {
    const { open, store, state } = await registry({
      latest: {},
      'v1.0.0': { 'components.yaml': components('plain'), 'metadata.yaml': metadata() },
      'v1.1.0_b.1': { 'components.yaml': components('no'), 'control-plane-components.yaml': components('typed') },
      'v1.2.0': {
        'controlplane-components.yaml': components('no'),
        'controlplane-demo-v1.2.0-components.yaml': components('full'),
      },
    });
    const { releases, redactor } = await open();
    const versions = await releases.versions(PLANE);
    expect(versions).toEqual(['v1.0.0', 'v1.1.0+b.1', 'v1.2.0']);
    expect(await Promise.all(versions.map((version) => nameIn(releases, version)))).toEqual(['plain', 'typed', 'full']);
    expect(state.issued).toBe(1);
    expect(redactor.text('issued-1 robot-password')).toBe('[redacted] [redacted]');

    state.issued++;
    expect(await releases.releaseSeries(PLANE, 'v1.0.0')).toHaveLength(1);
    expect(await releases.releaseSeries(PLANE, 'v1.2.0')).toBeUndefined();
    expect(await releases.publishedAt(PLANE, 'v1.0.0')).toBe('2026-02-03T04:05:06.000Z');
    expect(await refusalOf(nameIn(releases, 'v2.0.0'), 'version')).toContain('v1.2.0');
    expect(store.requests.map((each) => each.headers.authorization)).toEqual(Array(4).fill(undefined));
  });

  it('reads several releases from one pinned artifact, and passes none off as another', async () => {
    const files = {
      'components.yaml': components('tagged'),
      'controlplane-demo-v1.1.0-components.yaml': components('named'),
      'core-demo-v3.0.0-components.yaml': '',
    };
    const { open, manifests } = await registry({ 'v1.0.0': files });
    const { releases } = await open(LOGIN, `:v1.0.0@${digestOf(manifests.get('v1.0.0'))}`);
    expect(await releases.versions(PLANE)).toEqual(['v1.0.0', 'v1.1.0']);
    expect([await nameIn(releases, 'v1.0.0'), await nameIn(releases, 'v1.1.0')]).toEqual(['tagged', 'named']);
    await refusalOf(nameIn(releases, 'v1.2.0'), 'version');
  });

  it.each([
    ['basic authentication', LOGIN, true],
    ['an access token', { OCI_ACCESS_TOKEN: 'issued-0' }, false],
    ['a refresh token', { OCI_REFRESH_TOKEN: 'refresh-me' }, false],
  ])('logs in with %s', async (_way, env, basic) => {
    const { open } = await registry({ 'v1.0.0': { 'components.yaml': components('a') } }, { basic });
    expect(await nameIn((await open(env)).releases, 'v1.0.0')).toBe('a');
    expect(await refusalOf((await open({})).releases.versions(PLANE), 'source')).toContain('OCI_USERNAME');
  });

  it.each(['blob', 'manifest'])('refuses a %s that does not match its digest', async (damage) => {
    const { open } = await registry({ 'v1.0.0': { 'components.yaml': components('a') } }, { damage });
    expect(await refusalOf(nameIn((await open()).releases, 'v1.0.0'), 'source')).toContain('does not match its digest');
  });
});
