import { chmodSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished } from 'vitest';
import { byKey, readGolden, sharedPath, snapshot, writeSharedConfig } from '../../../lab/golden.js';
import { differences } from '../../../src/kube/compare.js';
import { describePath } from '../../../src/kube/paths.js';
import { startHarness } from '../../support/harness.js';

export const ON_REAL_MANIFESTS = 'on the real manifests (skipped where there is no ../shared to read them from)';

/** The providers that are released together. */
export const together = (version) =>
  Object.fromEntries(
    ['cluster-api', 'bootstrap-kubeadm', 'control-plane-kubeadm', 'infrastructure-docker'].map((name) => [
      name,
      version,
    ]),
  );

/** A copy of the releases in which the CRDs of one version list v1beta1, and do not serve it. */
export function withoutV1beta1(version) {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-releases-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  cpSync(sharedPath('releases'), dir, { recursive: true });
  // The originals may be read-only.
  for (const path of readdirSync(dir, { recursive: true, encoding: 'utf8' })) chmodSync(join(dir, path), 0o700);
  for (const label of Object.keys(together(version))) {
    const file = join(
      dir,
      label,
      version,
      readdirSync(join(dir, label, version)).find((name) => /components/.test(name)),
    );
    const text = readFileSync(file, 'utf8');
    const edited = text.replace(/(^ {2}[ -] name: v1beta1\n(?: {4}.*\n|\n)*? {4}served:) true/gm, '$1 false');
    expect(edited === text).toBe(false);
    writeFileSync(file, edited);
  }
  return dir;
}

/** A new lab for each test, in a state that the real clusterctl left. */
export function useRecordedState() {
  const real = {
    async startFrom(state, config, edit = (objects) => objects) {
      real.harness = await startHarness();
      real.lab = real.harness.lab;
      await real.lab.load(edit(readGolden(state)));
      await real.harness.startWorker({ clusterctlConfig: writeSharedConfig(real.lab.dir, config) });
    },

    async differencesFrom(state, edit = (objects) => objects) {
      const wanted = byKey(edit(readGolden(state)));
      return [...differences(wanted, await snapshot(real.lab))].map(
        ({ path, after }) => `${describePath(path)}: ${JSON.stringify(after)?.slice(0, 200) ?? 'absent'}`,
      );
    },

    async expectSecondRunToWriteNothing(input) {
      const mark = real.lab.audit.mark();
      expect(await real.harness.run('upgradeProviders', input)).toMatchObject({ outcome: 'nothingToDo' });
      expect(await real.lab.audit.writesSince(mark)).toEqual([]);
    },
  };
  afterEach(() => real.harness?.stop());
  return real;
}
