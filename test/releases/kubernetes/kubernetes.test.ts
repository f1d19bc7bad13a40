import { describe, expect, test } from 'vitest';
import { SHIPPED } from '../../../src/config/shipped-tables.js';
import { isAlias, minorWanted, newestOf, nextTargets } from '../../../src/releases/kubernetes/targets.js';
import {
  firstClusterApiFor,
  isPastEndOfLife,
  isSupportDataStale,
  supportedRange,
  supportOf,
  wasReleased,
} from '../../../src/releases/support.js';
import { serve } from '../servers.js';

const listOf = (...versions: string[]) => ({ versions: versions.map((version) => ({ version })) });
const http = { env: {} };

describe('the support tables', () => {
  test.each([
    ['v1.11.0', 'v1.34.1', 'tooNew'],
    ['v1.11.1', 'v1.34.1', 'supported'],
    ['v1.12.7', 'v1.36.0', 'tooNew'],
    ['v1.12.8', 'v1.36.0+k3s1', 'supported'],
    ['v1.14.0', 'v1.30.14', 'tooOld'],
    ['v1.14.0', 'v1.31', 'supported'],
    ['v1.14.2', 'v1.38.0', 'tooNew'],
    ['v1.14.3', 'v1.38.0', 'unknown'],
    ['v1.14.9', 'v1.40.0', 'tooNew'],
    ['v1.15.0', 'v1.36.0', 'unknown'],
    ['main', 'v1.36.0', 'unknown'],
    ['v1.14.0', 'latest', 'unknown'],
  ])('Cluster API %s and Kubernetes %s: %s', (clusterApi, kubernetes, verdict) => {
    expect(supportOf(SHIPPED, clusterApi, kubernetes)).toBe(verdict);
  });

  test('every minor that Cluster API supports has an end of life', () => {
    for (const minor of Object.keys(SHIPPED.clusterApi)) {
      const { oldest, newest } = supportedRange(SHIPPED, `${minor}.99`);
      expect(Object.keys(SHIPPED.kubernetes)).toEqual(expect.arrayContaining([oldest, newest]));
    }
  });

  test('the first release of Cluster API for a minor may be a patch', () => {
    expect(['v1.34.1', 'v1.37.0', 'v1.40.0'].map((each) => firstClusterApiFor(SHIPPED, each))).toEqual([
      'v1.11.1',
      'v1.13.6',
      undefined,
    ]);
  });

  test('a patch never was only where its minor had ended before it', () => {
    const verdicts = ['v1.32.13', 'v1.32.14', 'v1.32.88', 'v1.37.9', 'v1.40.0'].map((each) =>
      wasReleased(SHIPPED, each),
    );
    expect(verdicts).toEqual(['yes', 'unknown', 'never', 'unknown', 'unknown']);
  });

  test('a minor lives through its last day, and the tables age', () => {
    expect(isPastEndOfLife(SHIPPED, 'v1.32.4', new Date('2026-02-28T23:00Z'))).toBe(false);
    expect(isPastEndOfLife(SHIPPED, 'v1.32.4', new Date('2026-03-01T00:00Z'))).toBe(true);
    expect([new Date('2027-01-01'), new Date('2030-01-01')].map((each) => isSupportDataStale(SHIPPED, each))).toEqual([
      false,
      true,
    ]);
  });
});

describe('an alias', () => {
  test('names a minor', () => {
    const aliases = ['v1.35', 'latest-patch', 'next-minor'];
    expect([...aliases, 'v1.35.0'].map(isAlias)).toEqual([true, true, true, false]);
    expect(aliases.map((alias) => minorWanted(alias, 'v1.32.4+k3s1'))).toEqual(['v1.35', 'v1.32', 'v1.33']);
  });

  test("takes from the list the newest release of the cluster's own distribution", async () => {
    const list = listOf('v1.33.10', 'v1.33.9', 'v1.33.11-rc.0', 'v1.33.4+rke2r2', 'v1.33.4+rke2r1', 'v1.33.12+k0s.0');
    expect(await newestOf('v1.33', 'v1.32.1', list, http)).toBe('v1.33.10');
    expect(await newestOf('v1.33', 'v1.32.1+rke2r3', list, http)).toBe('v1.33.4+rke2r2');
    await expect(newestOf('v1.33', 'v1.32.1+k3s1', list, http)).rejects.toThrow(
      /no release of v1.33 with the suffix \+k3s/,
    );
  });

  test('reads the release marker where there is no list', async () => {
    const markers = { '/release/stable-1.33.txt': 'v1.33.7\n', '/release/stable-1.34.txt': '<html>Log in</html>' };
    const { url } = await serve(({ path }) => markers[path] && { body: markers[path] });
    const settings = { releaseMarkers: `${url}/release/` };
    expect(await newestOf('v1.33', 'v1.32.1', settings, http)).toBe('v1.33.7');
    await expect(newestOf('v1.34', 'v1.33.1', settings, http)).rejects.toThrow(/does not hold a release of v1.34/);
    await expect(newestOf('v1.40', 'v1.33.1', settings, http)).rejects.toThrow(/Kubernetes has no release of v1.40/);
    await expect(newestOf('v1.33', 'v1.32.1+k3s1', settings, http)).rejects.toThrow(/know no \+k3s builds/);
  });
});

test('the next targets come from the list, or else from the table', () => {
  expect(nextTargets(SHIPPED, 'v1.32.4', {})).toEqual({ patch: 'v1.32.13', minor: 'v1.33.13' });
  expect(nextTargets(SHIPPED, 'v1.32.4', listOf('v1.32.2', 'v1.33.1', 'v1.34.0'))).toEqual({ minor: 'v1.33.1' });
  expect(nextTargets(SHIPPED, 'v1.33.13', { clusterApi: 'v1.10.10' })).toEqual({
    minor: 'v1.34.13',
    needsNewerClusterApi: true,
  });
  expect(nextTargets(SHIPPED, 'v1.32', {})).toEqual({ minor: 'v1.33.13' });
  expect(nextTargets(SHIPPED, 'v1.32.4+k3s1', {})).toEqual({});
});
