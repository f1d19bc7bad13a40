import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { expect, it, onTestFinished } from 'vitest';
import { installedSamples, sampleImage, sampleRelease, writeSampleRepository } from '../../lab/samples/index.js';

it('writes a repository with edits, copies and the contract of each series', () => {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-samples-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const read = (...path) => loadAll(readFileSync(join(dir, ...path), 'utf8'));
  const config = writeSampleRepository(dir, {
    extraVersions: { 'cluster-api': { 'v1.11.2': 'v1.11.1' } },
    without: ['v1.12.0'],
    edit: (_label, version, objects) => objects.filter(({ kind }) => version !== 'v1.11.2' || kind === 'Deployment'),
  });
  expect(config).toBe(join(dir, 'clusterctl.yaml'));
  expect(read('clusterctl.yaml')[0]['cert-manager'].version).toBe('v1.16.3');
  expect(readdirSync(join(dir, 'cluster-api'))).toEqual(['v1.10.0', 'v1.10.1', 'v1.11.0', 'v1.11.1', 'v1.11.2']);
  expect(read('cluster-api', 'v1.10.0', 'core-components.yaml')).toEqual(sampleRelease('cluster-api', 'v1.10.0'));
  expect(read('cluster-api', 'v1.11.2', 'core-components.yaml')).toMatchObject([
    { spec: { template: { spec: { containers: [{ image: sampleImage('cluster-api', 'v1.11.2') }] } } } },
  ]);
  expect(read('cluster-api', 'v1.11.2', 'metadata.yaml')[0].releaseSeries).toEqual([
    { major: 1, minor: 11, contract: 'v1beta2' },
    { major: 1, minor: 10, contract: 'v1beta1' },
  ]);
});

it('fills in variables and their defaults, and names what is missing', () => {
  const text = JSON.stringify(installedSamples({ variables: { SAMPLE_CREDENTIALS: '$&', CLUSTER_TOPOLOGY: 'true' } }));
  expect(text).toContain('"credentials":"$&"');
  expect(text).toContain('--feature-gates=MachinePool=true,ClusterTopology=true');
  expect(() => installedSamples({ variables: {} })).toThrow('SAMPLE_CREDENTIALS');
  expect(() => installedSamples({ core: 'v9.9.9' })).toThrow('no sample cluster-api v9.9.9');
});
