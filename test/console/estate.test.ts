import { describe, expect, test } from 'vitest';
import { unreachableCluster } from '../../src/api/report.js';
import { matching, viewOf } from '../../web/src/estate/filter.js';
import { byUrgency, rowsOf } from '../../web/src/estate/rows.js';
import { minorsOf, releasesOf } from '../../web/src/estate/tallies.js';

const NOW = Date.parse('2027-01-01');
const SUPPORTED = { version: 'v1.36.8', endOfLife: '2027-06-28' };
const NEAR = { version: 'v1.35.1', endOfLife: '2027-02-28' };
const past = (version, endOfLife = '2026-06-28') => ({ version, endOfLife, pastEndOfLife: true });
const core = (version, newest) => ({ components: [{ name: 'cluster-api', version, newest }] });
const finding = (message, code = 'paused/cluster') => ({ code, message });

const management = (more, labels = {}) =>
  rowsOf({ cluster: 'a', state: 'complete', faults: [], components: [], workloads: [], ...more }, labels, NOW);

/** By name. Their management cluster has `env=prod`. */
function workloads(byName) {
  const usual = { namespace: 'n', ...SUPPORTED, machines: { ready: 1, total: 1 }, next: {}, obstacles: [] };
  const all = Object.entries(byName).map(([name, more]) => ({ ...usual, name, ...more }));
  return management({ workloads: all }, { env: 'prod' }).slice(1);
}

const DOWN = rowsOf(unreachableCluster('down', 'No answer.'), {}, NOW);
const namesOf = (rows) => rows.map(({ key }) => key.split('/').at(-1));
const found = (rows, filter, view = 'All clusters') => namesOf(matching(rows, view, filter));

test('a row says how far behind a cluster is, and never "up to date" for one that could not be read', () => {
  const distances = [undefined, 'v1.9.0', 'v1.9.1', 'v1.10.0'].map((to) => management(core('v1.9.0', to))[0].distance);
  expect(distances).toEqual(['unknown', 'upToDate', 'patchBehind', 'minorBehind']);
  expect(management({ ...core('v1.9.0', 'v1.9.0'), ...past('v1.33.0') })[0].support).toBe('pastEndOfLife');
  expect([DOWN[0].distance, management({ state: 'partial' })[0].distance]).toEqual(['unknown', 'unknown']);
});

test('the order is by end of life, certificates, v1beta1 and findings, after what could not be read', () => {
  const rows = [
    ...workloads({
      fine: { certificatesExpireAt: '2027-09-01T00:00:00Z', obstacles: [finding('Locked.', 'claim/held')] },
      patch: { next: { patch: 'v1.36.9' } },
      minor: { next: { minor: 'v1.37.4' } },
      finding: { obstacles: [finding('Paused.')] },
      findings: { skew: 1, addons: [{ chart: 'cluster-autoscaler', skew: 2 }] },
      near: NEAR,
      march: { certificatesExpireAt: '2027-03-01T00:00:00Z' },
      january: { certificatesExpireAt: '2027-01-09T00:00:00Z' },
      past: past('v1.33.0'),
      both: { ...past('v1.33.9'), certificatesExpireAt: '2027-03-01T00:00:00Z' },
      oldest: past('v1.31.0', '2025-11-11'),
    }),
    ...management({ cluster: 'v1beta1', ...SUPPORTED, v1beta1: { counts: { provider: 0, writer: 1 } } }),
    ...DOWN,
  ];
  expect(namesOf(byUrgency(rows)).join(' ')).toBe(
    'down oldest both past january march near v1beta1 findings finding minor patch fine',
  );
});

describe('the filter', () => {
  test('finds a workload cluster by its own labels, and by their whole value', () => {
    const rows = workloads({ a: { labels: { env: 'prod' } }, b: { labels: { env: 'production' } }, c: {} });
    expect(found(rows, 'env=prod')).toEqual(['a']);
    expect(found(rows, 'env!=prod')).toEqual(['b', 'c']);
    expect(found(rows, ' PROD  n/b')).toEqual(['b']);
    expect(found(rows, '=(')).toEqual([]);
  });

  test('takes a version for the one that a cluster has', () => {
    const rows = workloads({
      has: { version: 'v1.33.1' },
      vendor: { version: 'v1.33.1+k3s1' },
      ten: { version: 'v1.33.10' },
      offered: { version: 'v1.32.0', next: { minor: 'v1.33.1' }, obstacles: [finding('No image for v1.33.1.')] },
    });
    expect(found(rows, 'v1.33.1')).toEqual(['has', 'vendor']);
    expect(found(rows, '1.33.1+k3s1')).toEqual(['vendor']);
    expect(found(rows, 'v1.33')).toEqual(['has', 'vendor', 'ten']);
    expect(found(rows, 'v1.3')).toEqual([]);
  });

  test('keeps under "Behind" what could not be read, and what is past its end of life', () => {
    const rows = [...DOWN, ...workloads({ fine: {}, old: past('v1.33.13'), undated: { endOfLife: undefined } })];
    expect(found(rows, '', 'Behind')).toEqual(['down', 'old', 'undated']);
    expect([viewOf('Behind'), viewOf('constructor'), viewOf(null)]).toEqual(['Behind', 'All clusters', 'All clusters']);
  });
});

test('the pictures count every cluster, and each count leads to just those', () => {
  const rows = [
    ...DOWN,
    ...management({ cluster: 'x', ...NEAR, ...core('v1.11.10', 'v1.11.10') }),
    ...management({ cluster: 'y', ...NEAR, ...core('v1.11.1', undefined) }),
    ...management({ cluster: 'z', ...NEAR, ...core('v1.11.1', 'v1.11.10') }),
    ...workloads({ a: {}, b: past('v1.9.0'), c: { version: 'v1.36.1+k3s1' } }),
  ];
  const behind = ({ href }) => {
    const query = new URLSearchParams(href.split('?')[1]);
    return found(rows, query.get('filter') ?? '', viewOf(query.get('show'))).join('');
  };
  expect(minorsOf(rows).map((each) => [each.minor, each.support, each.count, behind(each)])).toEqual([
    ['v1.9', 'pastEndOfLife', 1, 'b'],
    ['v1.35', 'nearEndOfLife', 3, 'xyz'],
    ['v1.36', 'supported', 2, 'ac'],
    [undefined, 'undated', 1, 'down'],
  ]);
  expect(releasesOf(rows).map((each) => [each.version, each.distance, each.count, behind(each)])).toEqual([
    ['v1.11.1', 'patchBehind', 2, 'yz'],
    ['v1.11.10', 'upToDate', 1, 'x'],
  ]);
});
