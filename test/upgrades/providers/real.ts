import { afterEach, expect } from 'vitest';
import { byKey, readGolden, snapshot, writeSharedConfig } from '../../../lab/golden.js';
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
