/** How far the core provider can go while another provider has only an older contract. */
import { reason, say } from '../../../api/reasons.js';
import { servedVersionsOf } from '../../../kube/crds.js';
import type { KubeObject } from '../../../kube/objects.js';
import type { Releases } from '../../../releases/releases.js';
import { isCompatible, type Tables } from '../../../releases/support.js';
import { CLUSTER_CRD, findCrd } from '../clusters.js';
import type { InstalledProvider } from '../inventory.js';
import { type AvailableUpgrades, availableFor, contractPlans, listAvailable, type Policy } from './contracts.js';

/** The API versions that a release of the core provider serves. Undefined where it has no CRD of Clusters. */
export function servedBy(objects: KubeObject[]): string[] | undefined {
  const clusters = findCrd(objects, CLUSTER_CRD);
  return clusters && servedVersionsOf(clusters);
}

/** One plan for each contract, and the contract that is installed. */
export async function plansFor(tables: Tables, releases: Releases, inventory: InstalledProvider[], policy: Policy) {
  const [found, ...others] = await listAvailable(releases, inventory, policy);
  const core = found && (await withinReach(tables, releases, found, others, policy));
  return { contract: core?.contract, contracts: contractPlans(tables, core ? [core, ...others] : []) };
}

/** A manifest is read only where a provider depends on it. One that cannot be read leaves the verdict to the tables. */
async function withinReach(
  tables: Tables,
  releases: Releases,
  core: AvailableUpgrades,
  others: AvailableUpgrades[],
  policy: Policy,
): Promise<AvailableUpgrades> {
  const { provider } = core;
  const served: Record<string, string[] | undefined> = {};
  const read = (version: string) =>
    releases.objectsWith(CLUSTER_CRD, provider, version).catch((error: unknown) => {
      if (error instanceof Error && error.name === 'AbortError') throw error;
      return [];
    });
  const leftBehindBy = async (version: string, contract: string) => {
    const dependent = others.flatMap((each) => {
      const offered = [each.contract, ...each.upgrades.map((upgrade) => upgrade.contract)];
      const older = offered.find((own) => own && isCompatible(tables, { version, contract, served: [own] }, own));
      return older && !offered.includes(contract) ? { label: each.provider.label, older } : [];
    });
    if (dependent.length > 0) served[version] ??= servedBy(await read(version));
    return dependent.filter(
      ({ older }) => !isCompatible(tables, { version, contract, served: served[version] }, older),
    );
  };

  const installedWorks = async () =>
    core.contract && (await leftBehindBy(provider.version, core.contract)).length === 0;
  const upgrades: AvailableUpgrades['upgrades'] = [];
  for (const newest of core.upgrades) {
    const { contract } = newest;
    const behind = await leftBehindBy(newest.version, contract);
    let next: typeof newest | undefined = newest;
    while (next && (await leftBehindBy(next.version, contract)).length > 0) {
      const earlier: AvailableUpgrades = await availableFor(releases, provider, policy, next.version);
      next = earlier.upgrades.find((each) => each.contract === contract);
    }
    // With nowhere to stop, the newest release stays in the plan, which then says what blocks it.
    const isHeld = behind.length > 0 && (next || (contract === core.contract && (await installedWorks())));
    upgrades.push(...(isHeld ? (next ? [next] : []) : [newest]));
    if (!isHeld) continue;
    const text = say`${{ provider: provider.label }} goes no further than ${{ version: next?.version ?? provider.version }}: ${{ newest: newest.version }} does not serve the contract ${{ contract: behind[0]?.older }}, and ${{ providers: behind.map(({ label }) => label) }} has no release for ${contract}.`;
    releases.warnings.push(reason('contract/held-back', text));
  }
  // The plan of a core provider that stays must offer only what works with it.
  if (!upgrades.some(({ contract }) => contract === core.contract)) await installedWorks();
  return { ...core, upgrades, served };
}
