/** Making a catalogue from a source tree, and what is decided from it without a cluster. */
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { afterAll, describe, expect, it } from 'vitest';
import { measurementsOf } from '../../../lab/constellation/images.js';
import { builtImages, writeSource } from '../../../lab/constellation/source.js';
import { textOf } from '../../../src/api/remedies.js';
import { Interpreter } from '../../../src/upgrades/constellation/catalogue/go/interpreter.js';
import { declarationsOf } from '../../../src/upgrades/constellation/catalogue/go/syntax.js';
import { makeCatalogue } from '../../../src/upgrades/constellation/catalogue/make.js';
import { idKeyConfigOf, migratedJoin } from '../../../src/upgrades/constellation/cluster/join-config.js';
import { impliedVariant } from '../../../src/upgrades/constellation/cluster/platform.js';
import { withStored } from '../../../src/upgrades/constellation/helm/template.js';
import { wantedOfUpstream } from '../../../src/upgrades/constellation/plan/upstream-releases.js';
import { CatalogueSource, releaseIn } from '../../../src/upgrades/constellation/sources/catalogue.js';
import { readInfrastructure } from '../../../src/upgrades/constellation/sources/state.js';
import { upstreamCommand } from '../../../src/upgrades/constellation/upstream-cli.js';

const dir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
afterAll(() => rmSync(dir, { recursive: true }));

const LOADER = 'internal/constellation/helm/loader.go';
const fresh = () => mkdtempSync(join(dir, 'folder-'));
const opened = async (out, version) => releaseIn(await new CatalogueSource(out).require(), version);

async function make(version, changes = {}, request = {}) {
  const out = join(fresh(), 'catalogue');
  const source = await writeSource(fresh(), version, changes);
  return { out, making: makeCatalogue({ source, out, images: builtImages(version), ...request }) };
}

async function releaseOf(version) {
  const { out, making } = await make(version);
  await making;
  return opened(out, version);
}

describe('a catalogue', () => {
  it('takes releases of both layouts, from a folder or an archive, and keeps what else is in it', async () => {
    const { out, making } = await make('v2.7.0');
    await making;
    const [parent, file] = [fresh(), join(fresh(), 'source.tar.gz')];
    await writeSource(join(parent, 'constellation-2.24.0'), 'v2.24.0');
    await create({ file, cwd: parent, gzip: true }, ['constellation-2.24.0']);
    mkdirSync(join(out, 'v2.24.0', 'image'), { recursive: true });
    const request = { source: file, out, images: builtImages('v2.24.0') };
    await makeCatalogue(request);
    expect(await makeCatalogue(request)).toMatchObject({
      releases: ['v2.7.0', 'v2.24.0'],
      kubernetes: ['v1.28.24', 'v1.29.24'],
      charts: expect.arrayContaining([
        { name: 'coredns', version: '0.0.0' },
        { name: 'constellation-services', version: 'v2.24.0' },
      ]),
    });
    expect(readdirSync(join(out, 'v2.24.0'))).toEqual(['charts', 'image', 'release.json']);

    const [early, last] = [await opened(out, 'v2.7.0'), await opened(out, 'v2.24.0')];
    expect([early.kubernetes['v1.29.7'].length, last.kubernetes['v1.29.24'].length]).toEqual([5, 9]);
    expect(last.kubernetes['v1.29.24'].at(-1)).toEqual({
      url: expect.stringMatching(/^data:/),
      installPath: '/opt/kubernetes/patches/etcd+json.json',
    });
    const services = ({ settings }, wanted) =>
      settings.find(({ cloud }) => cloud === wanted).releases.find(({ name }) => name === 'constellation-services');
    expect(services(early, 'azure').values['join-service']).toEqual({
      csp: 'Azure',
      image: 'registry.lab.example/join-service:v2.7.0',
      attestationVariant: { $fact: 'attestationVariant' },
      measurements: { $fact: 'measurements' },
      idKeyConfig: { $fact: 'idKeyConfig' },
    });
    expect(services(last, 'gcp').values).toMatchObject({
      'join-service': { image: builtImages('v2.24.0')[0] },
      'key-service': { masterSecret: { $stored: {} } },
    });
  });

  const images = builtImages('v2.24.0');
  const inLoader = (from, to) => ({ [LOADER]: (text) => text.replace(from, to) });
  it.each([
    ['lacks the digest of key-service, node-operator', {}, { images: [images[0], images[2]] }],
    ['is not an image with a digest', {}, { images: ['registry.lab.example/join-service:v2.24.0'] }],
    ['is of v2.23.1, and the source of v2.24.0', {}, { images: builtImages('v2.23.1') }],
    ['has no go.mod of the module', { 'go.mod': 'module example.com/other' }],
    ['does not know the layout of v2.25.0', { 'version.txt': 'v2.25.0' }],
    ['does not know the layout of v2.5.3', { 'version.txt': 'v2.5.3' }],
    ['v2.13.0 has its charts in cli/internal/helm', { 'version.txt': 'v2.13.0' }],
    ['Name its tag with --release', { 'version.txt': 'v2.24.0-pre' }],
    ['is v2.24.0, and not v2.23.0', {}, { release: 'v2.23.0' }],
    ['Cannot read', {}, { source: join(dir, 'nowhere') }],
    ['is not a tar archive', {}, { source: new URL(import.meta.url).pathname }],
    ['a Helm value is made from state.Novelty', inLoader('state.UID', 'state.Novelty')],
    [/loader.go, line \d+: pawl cannot evaluate "for/, inLoader('return all', 'for {\n}\nreturn all')],
    ['only a cluster could decide', inLoader('if conformanceMode', 'if state.Large')],
    ['has no loadReleases', inLoader('loadReleases', 'assemble')],
  ])('is refused, with nothing written: %s', async (message, changes, request = {}) => {
    const { out, making } = await make('v2.24.0', changes, request);
    await expect(making).rejects.toThrow(message);
    expect(existsSync(out)).toBe(false);
  });

  it('does not replace one that was written by hand', async () => {
    const out = fresh();
    writeFileSync(join(out, 'catalogue.yaml'), 'version: 1\n');
    await expect((await make('v2.7.0', {}, { out })).making).rejects.toThrow('pawl did not write it');
    expect(readFileSync(join(out, 'catalogue.yaml'), 'utf8')).toBe('version: 1\n');
  });
});

describe('Go', () => {
  const evaluate = (body) => {
    const text = `package p\ntype pair struct { a, b string }\nfunc f() any {\n${body}\n}\n`;
    const packages = new Map([['p', declarationsOf([{ path: 'p/p.go', text }])]]);
    return new Interpreter({ module: 'm', packages, standIns: {} }).member('p', 'f')();
  };

  it.each([
    ['p := pair{a: "x"}\nreturn "x" == p.a && p.b == ""', true],
    ['return true || false && false', true],
    ['x := "outer"\nif true {\nx := "inner"\n_ = x\n}\nreturn x', 'outer'],
    ['switch "b" {\ndefault:\nreturn 0\ncase "a", "b":\nreturn 1\n}', 1],
    ['m := map[string]any{}\nif _, ok := m["k"]; !ok {\nreturn "absent"\n}\nreturn nil', 'absent'],
  ])('evaluates %j', (body, value) => {
    expect(evaluate(body)).toBe(value);
  });

  it('stops a function that never ends', () => {
    expect(() => evaluate('return f()')).toThrow('there is no end to');
  });
});

describe("a release's values", () => {
  const histories = new Map([['constellation-services', { revisions: [] }]]);
  const wanted = async (version, changes) => {
    const cluster = { cloud: 'aws', kubernetes: 'v1.29.0', variant: 'aws-nitro-tpm', infrastructure: {}, stored: {} };
    const list = await wantedOfUpstream(undefined, await releaseOf(version), {
      version,
      histories,
      ...cluster,
      ...changes,
    });
    return Object.fromEntries(list.map((each) => [each.name, each]));
  };

  it("follow the cluster's Kubernetes minor and conformance mode, and take the request's facts first", async () => {
    const cilium = { k8sServiceHost: 'stored', cni: { chainingMode: 'portmap' } };
    const all = await wanted('v2.14.0', { stored: { cilium }, infrastructure: { ipCidrNode: '10.0.0.0/8' } });
    expect(Object.keys(all)).not.toContain('constellation-csi');
    expect(all.cilium.values().values).toMatchObject({
      ...cilium,
      encryption: { strictMode: { nodeCIDRList: ['10.0.0.0/8'] } },
    });
    expect(all['constellation-services'].values().values.autoscaler.image).toMatch(/v1.29.14$/);
    const moved = await wanted('v2.13.0', { stored: { cilium }, infrastructure: { inClusterEndpoint: 'given' } });
    expect(moved.cilium.values().values.k8sServiceHost).toBe('given');
  });

  const azureConfig = JSON.stringify({ aadClientSecret: 'secret' });
  it.each([
    ['cilium', { stored: { cilium: { k8sServiceHost: 'host' } } }, /need ipCidrNode.*"infrastructure.ipCidrNode"/],
    ['cilium', { kubernetes: 'v1.27.3' }, /does not support Kubernetes v1.27.3.*v1.28.14, v1.29.14/],
    ['constellation-services', { variant: 'aws-sev-snp' }, /root key.*--skip-phases=infrastructure,init,certsans,helm/],
    [
      'constellation-services',
      { stored: { 'constellation-services': { ccm: { Azure: { azureConfig } } } } },
      /managed identity/,
    ],
  ])('are refused for %s with %j', async (name, changes, message) => {
    const all = await wanted('v2.14.0', changes);
    expect(() => all[name].values()).toThrow(message);
  });

  it('keep only the stored values that they name, and refuse without one', () => {
    const template = { key: { $stored: {} }, config: { $stored: { name: 'new' } } };
    const stored = { key: 'secret', config: '{"name":"old","id":1}', other: true };
    expect(withStored(template, stored)).toEqual({ key: 'secret', config: '{"name":"new","id":1}' });
    expect(() => withStored(template, { config: '{}' })).toThrow('no usable stored value key');
  });
});

describe('attestation settings', () => {
  const measurements = measurementsOf('v2.7.0');

  it.each([
    ['aws', undefined, 'aws-nitro-tpm'],
    ['qemu', undefined, 'qemu-vtpm'],
    ['azure', 'true', 'azure-sev-snp'],
    ['azure', 'false', 'azure-trustedlaunch'],
  ])('of v2.6 on %s with azureCVM %s imply %s', async (cloud, azureCVM, variant) => {
    expect(await impliedVariant({ get: async () => ({ data: { azureCVM } }) }, cloud)).toBe(variant);
  });

  it('of Azure go from v2.6 to v2.7 to v2.8, and enforce no less', () => {
    const of = (enforceIdKeyDigest, idkeydigests = '["ab"]') => ({ data: { enforceIdKeyDigest, idkeydigests } });
    expect(idKeyConfigOf(of('true'))).toBe('{"idKeyDigests":["ab"],"enforcementPolicy":"StrictChecking"}');
    expect(idKeyConfigOf(of('false', '"ab"'))).toBe('{"idKeyDigests":["ab"],"enforcementPolicy":"WarnOnly"}');
    expect(() => idKeyConfigOf(of(''))).toThrow('helm get manifest');
    const idKeyConfig = '{"idKeyDigests":["ab"],"enforcementPolicy":"MAAFallback","maaURL":"https://maa.example"}';
    const { text } = migratedJoin({ data: { idKeyConfig } }, { measurements }, 'azure-sev-snp', { snpVersion: 8 });
    expect(JSON.parse(text)).toEqual({
      measurements,
      snpVersion: 8,
      firmwareSignerConfig: {
        acceptedKeyDigests: ['ab'],
        enforcementPolicy: 'MAAFallback',
        maaURL: 'https://maa.example',
      },
    });
  });
});

it("reads Terraform's outputs from either file of a workspace, and none of its secrets", async () => {
  const workspace = fresh();
  expect(await readInfrastructure(workspace, 'lab')).toBeUndefined();
  writeFileSync(join(workspace, 'constellation-id.json'), '{"uid":"ab12","ip":"192.0.2.1","initsecret":"c2VjcmV0"}');
  expect(await readInfrastructure(workspace, 'lab')).toEqual({
    uid: 'ab12',
    name: 'lab-ab12',
    clusterEndpoint: '192.0.2.1',
  });
  const state = join(workspace, 'constellation-state.yaml');
  writeFileSync(state, 'infrastructure: {uid: 00123456, name: "", initSecret: ab, gcp: {ipCidrNode: 10.0.0.0/8}}');
  expect(await readInfrastructure(workspace, 'lab')).toEqual({ uid: '00123456', ipCidrNode: '10.0.0.0/8' });
  writeFileSync(state, 'infrastructure: {uid: [1]}');
  await expect(readInfrastructure(workspace)).rejects.toThrow('constellation-state.yaml');
});

it.each([
  ['v2.10.1', '`constellation upgrade apply` '],
  ['v2.12.0', '`constellation upgrade apply --skip-phases=infrastructure,image,k8s` '],
  ['v2.13.0', '`constellation apply --skip-phases=infrastructure,init,attestationconfig,certsans,image,k8s` '],
])('names a command that the CLI %s has', (version, command) => {
  expect(textOf(upstreamCommand(version, ['helm']))).toContain(command);
});
