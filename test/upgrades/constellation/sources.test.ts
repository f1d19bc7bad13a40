import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { chartOf } from '../../../lab/constellation/charts.js';
import { imageFolder, measurementsOf, startVersionApi } from '../../../lab/constellation/images.js';
import { crdsOf, loadChart, writeChart } from '../../../src/upgrades/constellation/helm/chart.js';
import { upgradeConstellationSchema } from '../../../src/upgrades/constellation/input.js';
import { CatalogueSource } from '../../../src/upgrades/constellation/sources/catalogue.js';
import { parseConf } from '../../../src/upgrades/constellation/sources/conf.js';
import { parseImagePath } from '../../../src/upgrades/constellation/sources/image-path.js';
import { fetchMeasurements, resolveImage } from '../../../src/upgrades/constellation/sources/version-api.js';

const dir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const example = (name) => new URL(`../../../examples/constellation/${name}`, import.meta.url).pathname;
let server;
let api;

beforeAll(async () => {
  server = await startVersionApi();
  api = { versionApi: `${server.url}/`, publicKey: server.publicKey };
});
afterAll(async () => {
  await server.stop();
  rmSync(dir, { recursive: true });
});

describe('the version API', () => {
  const resolve = (image, platform) => resolveImage(api, parseImagePath(image), platform);
  const fetch = (image, settings = api) => fetchMeasurements(settings, parseImagePath(image), { cloud: 'gcp' });

  beforeAll(() => {
    const maps = {
      aws: { 'us-east-2': 'ami-1' },
      azure: { cvm: 'cvm', trustedlaunch: 'tl' },
      gcp: { 'sev-es': 'gcp' },
      openstack: { sev: 'os' },
      qemu: { default: 'qemu' },
    };
    const list = [
      { csp: 'AWS', attestationVariant: 'aws-sev-snp', region: 'eu-west-1', reference: 'ami-2' },
      { csp: 'AWS', attestationVariant: 'aws-sev-snp', region: 'us-east-2', reference: 'ami-3' },
      { csp: 'Azure', attestationVariant: 'azure-sev-snp', reference: 'snp' },
      { csp: 'Azure', attestationVariant: 'azure-tdx', reference: 'tdx' },
      { csp: 'GCP', attestationVariant: 'gcp-sev-snp', reference: 'projects/constellation-images/x' },
      { csp: 'STACKIT', attestationVariant: 'qemu-vtpm', reference: 'stackit' },
      { csp: 'QEMU', attestationVariant: 'qemu-vtpm', reference: 'raw' },
    ];
    const serve = (layout, version, body, ref = '-', stream = 'stable') =>
      server.files.set(
        `${imageFolder(layout, version, ref, stream)}/info.json`,
        JSON.stringify({ ref, stream, version, ...body }),
      );
    serve('v1', 'v2.5.0', maps);
    serve('v2', 'v2.9.0', { list });
    serve('v2', 'v2.8.0-pre', { list }, 'main', 'nightly');
  });

  it.each([
    ['v2.5.0', { cloud: 'aws', region: 'us-east-2' }, 'ami-1'],
    ['v2.5.0', { cloud: 'azure', variant: 'azure-sev-snp' }, 'cvm'],
    ['v2.5.0', { cloud: 'azure', variant: 'azure-trustedlaunch' }, 'tl'],
    ['v2.5.0', { cloud: 'gcp' }, 'gcp'],
    ['v2.5.0', { cloud: 'openstack' }, 'os'],
    ['v2.5.0', { cloud: 'qemu' }, 'qemu'],
    ['v2.9.0', { cloud: 'aws', region: 'us-east-2', variant: 'aws-sev-snp' }, 'ami-3'],
    ['v2.9.0', { cloud: 'azure', variant: 'azure-tdx' }, 'tdx'],
    ['v2.9.0', { cloud: 'openstack', marketplace: true }, 'stackit'],
    ['ref/main/stream/nightly/v2.8.0-pre', { cloud: 'qemu' }, 'raw'],
    ['v2.9.0', { cloud: 'gcp', marketplace: true }, 'projects/mpi-edgeless-systems-public/x'],
    [
      'v2.9.0',
      { cloud: 'aws', region: 'us-east-2', marketplace: true },
      'resolve:ssm:/aws/service/marketplace/prod-77ylkenlkgufs/v2.9.0',
    ],
    [
      'v2.9.0',
      { cloud: 'azure', variant: 'azure-tdx', marketplace: true },
      'constellation-marketplace-image://Azure?offer=constellation&publisher=edgelesssystems&sku=constellation&version=2.9.0',
    ],
  ])('resolves %s for %j', async (image, platform, reference) => {
    expect(await resolve(image, platform)).toBe(reference);
  });

  it.each([
    ['v2.9.0', { cloud: 'azure' }, 'Give "attestationVariant"'],
    ['v2.9.0', { cloud: 'gcp', variant: 'gcp-sev-es' }, 'no image for gcp, gcp-sev-es'],
    ['v2.5.0', { cloud: 'aws', region: 'constructor' }, 'no image for aws'],
    ['v2.5.0', {}, 'Give "provider"'],
    ['v2.9.9', { cloud: 'gcp' }, 'The version API has no'],
    ['ref/main/stream/nightly/v2.8.0-pre', { cloud: 'gcp', marketplace: true }, 'No marketplace'],
  ])('refuses %s for %j', async (image, platform, reason) => {
    await expect(resolve(image, platform)).rejects.toThrow(reason);
  });

  it.each([
    ['v2.7.0', `${imageFolder('v1', 'v2.7.0')}/csp/gcp/measurements.json`],
    ['v2.24.0', `${imageFolder('v2', 'v2.24.0')}/measurements.json`],
  ])('takes the measurements of %s only with a good signature', async (version, path) => {
    expect(await fetch(version)).toEqual(measurementsOf(version));
    await expect(fetch(version, { versionApi: server.url })).rejects.toThrow('fails its signature check');
    await expect(fetch(version, { ...api, publicKey: 'nonsense' })).rejects.toThrow('not an ECDSA public key');

    const signed = server.files.get(path);
    server.files.set(path, signed.replace('"warnOnly":false', '"warnOnly":true'));
    await expect(fetch(version)).rejects.toThrow('fails its signature check');
    server.publish(path, signed.replace(version, 'v2.1.0'));
    await expect(fetch(version)).rejects.toThrow('describes another image: v2.1.0');
    server.files.set(`${path}.sig`, 'not a signature');
    await expect(fetch(version)).rejects.toThrow('fails its signature check');
    server.files.delete(`${path}.sig`);
    await expect(fetch(version)).rejects.toThrow('measurements.json.sig');
  });

  it('reads signed YAML of the first layout, with hex that is all digits', async () => {
    const digits = '0123456789'.repeat(7).slice(0, 64);
    const yaml = `csp: gcp\nimage: v2.5.0\nmeasurements:\n  4: {expected: ${digits}, warnOnly: true}\n`;
    server.publish(`${imageFolder('v1', 'v2.5.0')}/csp/gcp/measurements.json`, yaml);
    expect(await fetch('v2.5.0')).toEqual({ 4: { expected: digits, warnOnly: true } });
  });
});

describe('constellation-conf.yaml', () => {
  const zeros = '0'.repeat(64);
  const gcp = 'provider: {gcp: {}}';

  it('v2 has its measurements under the provider, and no credential gets into the request', () => {
    const text = `version: v2
image: v2.7.0
kubernetesVersion: 1.30
upgrade: {image: old}
provider:
  azure:
    confidentialVM: false
    clientSecretValue: hunter2
    measurements:
      4: {expected: ${zeros}, warnOnly: true}
      9: ${zeros}`;
    expect(parseConf(text, 'conf')).toEqual({
      request: {
        image: 'v2.7.0',
        kubernetesVersion: '1.30',
        provider: 'azure',
        attestationVariant: 'azure-trustedlaunch',
        measurements: { 4: { expected: zeros, warnOnly: true }, 9: zeros },
      },
      warnings: [expect.stringContaining('deprecated')],
    });
  });

  it.each(['v3', 'v4'])('%s has them under attestation', (version) => {
    const text = `version: ${version}
name: prod
tags: {}
image: v2.24.0
microserviceVersion: v2.24.0
provider: {aws: {region: us-east-2, useMarketplaceImage: true}}
attestation: {awsSEVSNP: {teeVersion: latest, measurements: {4: {expected: "${zeros}"}}}}`;
    expect(parseConf(text, 'conf')).toEqual({
      name: 'prod',
      request: {
        image: 'v2.24.0',
        microserviceVersion: 'v2.24.0',
        provider: 'aws',
        region: 'us-east-2',
        attestationVariant: 'aws-sev-snp',
        useMarketplaceImage: true,
        measurements: { 4: { expected: zeros } },
      },
      warnings: [expect.stringContaining('teeVersion')],
    });
  });

  it.each([
    ['', 'has no version'],
    ['version: v5', 'has the version v5'],
    ['version: v2\nprovider: {gcp: {}, aws: {}}', 'gcp and aws'],
    [`version: v4\n${gcp}`, 'nothing under "attestation"'],
    [`version: v2\n${gcp}\nkubernetesVerison: v1.26.2`, 'Did you mean "kubernetesVersion"'],
    [`version: v2\n${gcp}\nimage: [v2.7.0]`, 'no plain text at "image"'],
    [`version: v2\n${gcp}\nimage: v2.7.0\nimage: v2.8.0`, 'not valid YAML'],
  ])('refuses %j', (text, reason) => {
    expect(() => parseConf(text, 'conf')).toThrow(reason);
  });
});

describe('the catalogue', () => {
  it('and the other examples are valid', async () => {
    expect(Object.keys((await new CatalogueSource(example('catalogue.yaml')).require()).services)).toEqual(['v2.7.0']);
    const { request } = parseConf(readFileSync(example('constellation-conf.yaml'), 'utf8'), 'conf');
    upgradeConstellationSchema.parse({ cluster: 'prod', ...request });
    upgradeConstellationSchema.parse(JSON.parse(readFileSync(example('input.json'), 'utf8')));
  });

  it.each([
    ['kubernetes: {v1.26.2: [{url: "https://x.example/kubeadm", installPath: /k}]}', 'needs a hash'],
    ['kubernetes: {v1.26.2: []}', 'lacks kubeadm'],
    ['services: {v2.7.0: {cillium: {chart: x}}}', 'cillium'],
  ])('is refused with %s', async (text, reason) => {
    const path = join(dir, 'catalogue.yaml');
    writeFileSync(path, `version: 1\n${text}`);
    await expect(new CatalogueSource(path).require()).rejects.toThrow(reason);
  });

  it('takes a chart as a folder or an archive, also with packaged subcharts', async () => {
    const pack = (name, file) => create({ gzip: true, cwd: dir, file }, [name]);
    await writeChart(chartOf('constellation-operators', 'v2.7.0'), join(dir, 'operators'));
    await pack('operators', join(dir, 'operators.tgz'));
    const folder = await loadChart(join(dir, 'operators'), 'v2.7.0');
    expect(folder.version).toBe('v2.7.0');
    expect(await loadChart(join(dir, 'operators.tgz'), 'v2.7.0')).toEqual(folder);

    const parent = { 'charts/operators.tgz': readFileSync(join(dir, 'operators.tgz'), 'base64') };
    expect((await crdsOf(parent)).map(({ spec }) => spec.names.kind)).toEqual(['NodeVersion']);
  });

  it('refuses what is no chart', async () => {
    writeFileSync(join(dir, 'text.tgz'), 'this is no archive');
    await expect(loadChart(join(dir, 'text.tgz'), 'v2.7.0')).rejects.toThrow('not a packaged chart');
    await expect(loadChart(join(dir, 'absent'), 'v2.7.0')).rejects.toThrow('Cannot read the chart');
    await expect(loadChart(dir, 'v2.7.0')).rejects.toThrow('has no Chart.yaml');
    await expect(writeChart({ '../beside': '' }, join(dir, 'chart'))).rejects.toThrow('outside');
  });
});
