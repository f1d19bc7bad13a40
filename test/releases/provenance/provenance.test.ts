import { describe, expect, it } from 'vitest';
import { sha256 } from '../../../src/releases/digest.js';
import { keySigner, sigstoreInstance } from '../signing.js';
import { configMap, DEMO, releasesFor } from '../support.js';

const MANIFEST = configMap('released');
const FILE = 'infrastructure-demo/v1.0.0/components.yaml';
const providers = [{ ...DEMO, url: `\${HOME}/${FILE}` }];

async function render(provenance, files = {}) {
  const { releases } = await releasesFor({ providers, provenance }, {}, { [FILE]: MANIFEST, ...files });
  const { objects } = await releases.renderProvider(DEMO, '1.0.0', 'demo');
  return objects.at(-1).metadata.name;
}

const beside = (bundle) => ({ [`${FILE}.sigstore.json`]: JSON.stringify(bundle) });

describe('a required digest', () => {
  const pinned = (digests) => ({ 'infrastructure-demo': { sha256: digests } });

  it.each([
    ['v1.0.0', sha256(MANIFEST)],
    ['1.0.0', `sha256:${sha256(MANIFEST).toUpperCase()}`],
  ])('lets the released file through, written as %s: %s', async (version, digest) => {
    expect(await render(pinned({ [version]: digest }))).toBe('released');
  });

  it.each([
    ['in its source', FILE],
    ['by an override', `.cluster-api/overrides/${FILE}`],
  ])('refuses a file that was replaced %s', async (_, path) => {
    await expect(render(pinned({ 'v1.0.0': sha256(MANIFEST) }), { [path]: configMap('other') })).rejects.toThrow(
      `has the SHA-256 ${sha256(configMap('other'))}, not the required ${sha256(MANIFEST)}`,
    );
  });

  it('refuses a version that it does not list, also under `all`', async () => {
    await expect(render(pinned({ 'v0.9.0': sha256(MANIFEST) }))).rejects.toThrow('has none for v1.0.0');
    await expect(render({ all: { sha256: {} } })).rejects.toThrow('has none for v1.0.0');
  });

  it.each([
    [{ 'infrastructure-demi': { sha256: {} } }, /not a known provider.*infrastructure-demo/],
    [{ 'infrastructure-demo': { sha265: {} } }, /sha265/],
    [{ 'infrastructure-demo': null }, /infrastructure-demo/],
    [pinned({ 'v1.0.0': 'abc' }), /64 hexadecimal digits/],
    [pinned({ latest: sha256('') }), /latest/],
    [{ all: { sigstore: { trustedRoot: 'root.json' } } }, /trustedRoot with identity and issuer/],
  ])('refuses the configuration %j, which would check nothing', async (provenance, message) => {
    await expect(render(provenance)).rejects.toThrow(message);
  });
});

describe('a signature by a key', () => {
  const signer = keySigner();
  const byKey = (files) => render({ all: { sigstore: { key: 'cosign.pub' } } }, { 'cosign.pub': signer.pem, ...files });
  const { messageSignature: _, ...unsigned } = signer.bundle(MANIFEST);
  const sig = signer.signed('DSSEv1 1 t 2 {}').toString('base64');
  const attestation = { ...unsigned, dsseEnvelope: { payload: btoa('{}'), payloadType: 't', signatures: [{ sig }] } };

  it('lets the signed file through', async () => {
    expect(await byKey(beside(signer.bundle(MANIFEST)))).toBe('released');
  });

  it.each([
    ['another file', beside(signer.bundle(configMap('other'))), 'signature verification failed'],
    ['another key', beside(keySigner().bundle(MANIFEST)), 'signature verification failed'],
    ['an attestation by that key', beside(attestation), 'it is an attestation'],
    ['a damaged bundle', beside({}), 'is not valid'],
    ['no bundle', {}, 'with .sigstore.json after the name'],
    ['a key file that holds none', { ...beside(unsigned), 'cosign.pub': 'key' }, 'is not a public key in PEM'],
  ])('refuses %s', async (_what, files, message) => {
    await expect(byKey(files)).rejects.toThrow(message);
  });
});

describe('a signature by an identity', async () => {
  const [instance, stranger] = await Promise.all([sigstoreInstance(), sigstoreInstance()]);
  const [workflow, issuer] = ['https://git.example/demo/release.yaml@refs/tags/', 'https://tokens.example'];
  const sigstore = { trustedRoot: 'root.json', identity: `${workflow}{version}`, issuer };
  const byIdentity = (bundle) =>
    render({ all: { sigstore } }, { 'root.json': instance.trustedRoot, ...beside(bundle) });

  it("lets through what that version's workflow signed", async () => {
    expect(await byIdentity(await instance.bundle(MANIFEST, `${workflow}v1.0.0`, issuer))).toBe('released');
  });

  it.each([
    ['another version', instance, MANIFEST, 'v1.0.0-rc.1', issuer, /it is by \S+v1\.0\.0-rc\.1 of/],
    ['another issuer', instance, MANIFEST, 'v1.0.0', 'https://other.example', /of https:..other\.example, not by/],
    ['another authority', stranger, MANIFEST, 'v1.0.0', issuer, /certificate chain/],
    ['another file', instance, configMap('other'), 'v1.0.0', issuer, /signature verification failed/],
  ])('refuses %s', async (_, by, content, tag, from, message) => {
    await expect(byIdentity(await by.bundle(content, workflow + tag, from))).rejects.toThrow(message);
  });
});
