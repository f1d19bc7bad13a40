import { Refusal } from '../../../api/errors.js';
import { reason, say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { storageVersionOf } from '../../../kube/crds.js';
import { sameMinor } from '../../../lib/kubernetes-versions.js';
import type { ReleaseSeries } from '../../../releases/metadata.js';
import { isOldEnough, upgradesFrom } from '../../../releases/policy.js';
import type { Releases } from '../../../releases/releases.js';
import { isCompatible, type Tables } from '../../../releases/support.js';
import { about, failure, orPass, unknown } from '../../../run/checks.js';
import { CLUSTER_CRD, contractsOf, findCrd } from '../clusters.js';
import type { ContractPlan, UpgradeProvidersInput } from '../input.js';
import { type CurrentState, coreOf, type InstalledProvider } from '../inventory.js';

/** What a repository has for one installed provider. */
export interface AvailableUpgrades {
  provider: InstalledProvider;
  source: string;
  /** Of the installed version, where the repository says. */
  contract: string | undefined;
  /** For each contract, the newest release above the installed one; newest first. */
  upgrades: { version: string; contract: string }[];
}

function contractOf(series: ReleaseSeries[] | undefined, version: string): string | undefined {
  return series?.find(({ major, minor }) => sameMinor(`v${major}.${minor}`, version))?.contract;
}

/** One plan for each contract that the core provider has or can reach, oldest first. The first entry is the core's. */
export function contractPlans(tables: Tables, available: AvailableUpgrades[]): ContractPlan[] {
  const [core] = available;
  const contracts = [core?.contract, ...(core?.upgrades ?? []).map(({ contract }) => contract).reverse()];
  return [...new Set(contracts.filter((contract) => contract !== undefined))].map((contract) => {
    const version = core?.upgrades.find((each) => each.contract === contract)?.version ?? core?.provider.version ?? '';
    const works = (own: string) => isCompatible(tables, { version, contract }, own);
    const rows = available.map((entry) => {
      const fits = (each: { contract: string }) => (entry === core ? each.contract === contract : works(each.contract));
      return { entry, next: entry.upgrades.find(fits)?.version };
    });
    // A provider with nothing newer blocks a plan only if what it has would not work with the new core.
    const behind = rows.filter(({ entry, next }) => !next && entry.contract && !works(entry.contract));
    const names = behind.map(({ entry }) => `${entry.provider.label} (${entry.contract})`).join(', ');
    return {
      contract,
      providers: rows.map(({ entry: { provider, source }, next }) => {
        const { label: name, namespace, type, version: current } = provider;
        return { name, namespace, type, current, next, source };
      }),
      ...(behind.length > 0 &&
        contract !== core?.contract && { obstacle: `No release of ${names} works with the contract ${contract}.` }),
    };
  });
}

/** The newest plan that can be applied. */
export function latestOf(plans: ContractPlan[]): ContractPlan | undefined {
  return plans.findLast(({ obstacle }) => !obstacle);
}

type Policy = UpgradeProvidersInput['policy'];

/** Asks every provider's repository what it could be upgraded to. */
export function listAvailable(releases: Releases, inventory: InstalledProvider[], policy: Policy) {
  return Refusal.collect(inventory.map((provider) => availableFor(releases, provider, policy)));
}

async function availableFor(releases: Releases, provider: InstalledProvider, policy: Policy) {
  const upgrades: AvailableUpgrades['upgrades'] = [];
  // The newest metadata lists the older series too, so most releases need not be fetched at all.
  let known: ReleaseSeries[] = [];
  const isTaken = (contract: string | undefined) => upgrades.some((each) => each.contract === contract);
  for (const version of upgradesFrom(provider.version, await releases.versions(provider), policy?.upTo)) {
    if (isTaken(contractOf(known, version))) continue;
    const own = await releases.releaseSeries(provider, version);
    if (!own) continue;
    known = [...known, ...own];
    const contract = contractOf(known, version);
    if (!contract) {
      const text = say`Skipped ${{ provider: provider.label }} ${{ version }}: its metadata names no contract for it.`;
      releases.warnings.push(reason('source/no-contract', text));
    } else if (
      !isTaken(contract) &&
      (await isOldEnough(policy?.minAge, () => releases.publishedAt(provider, version)))
    ) {
      upgrades.push({ version, contract });
    }
  }
  const contract =
    contractOf(known, provider.version) ?? (await contractOfRelease(releases, provider, provider.version));
  return { provider, source: releases.sourceOf(provider), contract, upgrades };
}

async function contractOfRelease(releases: Releases, provider: InstalledProvider, version: string) {
  return contractOf(await releases.releaseSeries(provider, version), version);
}

/** Whether every provider, moved or not, works with the core provider as the run leaves it. */
export async function checkContracts(
  { session, releases, inventory, live }: CurrentState,
  targets: Record<string, string>,
) {
  const clusters = findCrd(live.all, CLUSTER_CRD);
  const liveContract = clusters && storageVersionOf(clusters);
  const core = coreOf(inventory);
  const versionOf = ({ label, version }: InstalledProvider) => targets[label] ?? version;
  const moves = (provider: InstalledProvider) => versionOf(provider) !== provider.version;
  const endingContractOf = (provider: InstalledProvider) =>
    // A release that stays is not needed for the upgrade, so its repository may be out of reach.
    contractOfRelease(releases, provider, versionOf(provider)).catch((error: unknown) =>
      moves(provider) ? Promise.reject(error) : undefined,
    );
  const release = (provider: InstalledProvider) => `${provider.label} ${versionOf(provider)}`;
  const unlisted = (provider: InstalledProvider): Check => {
    const text = say`The contract of ${{ release: release(provider) }} is unknown: no metadata.yaml with its series was found.`;
    const remedy = 'Add the file to the repository or to the overrides folder.';
    const check = moves(provider)
      ? failure('contract/unknown', text, remedy)
      : unknown('contract/unknown', text, remedy);
    return about(provider.label, check);
  };

  const contract = (moves(core) ? undefined : liveContract) ?? (await endingContractOf(core));
  if (!contract) return [unlisted(core)];
  const works = (own: string) => isCompatible(session.settings.tables, { version: versionOf(core), contract }, own);
  const others = inventory.filter((provider) => provider !== core && (moves(provider) || contract !== liveContract));
  const findings = await concurrently(others, async (provider): Promise<Check[]> => {
    const own = await endingContractOf(provider);
    const offered = moves(provider) ? [] : live.crdsOf(provider.label).flatMap(contractsOf);
    if (!own) return offered.some(([each]) => works(each)) ? [] : [unlisted(provider)];
    if (works(own)) return [];
    const text = say`${{ release: release(provider) }} follows the contract ${{ contract: own }}, which ${{ core: release(core) }} (${{ coreContract: contract }}) does not serve.`;
    const remedy = advice`Upgrade both together. To see versions that fit: ${command`pawl upgrade plan`}`;
    return [failure('contract/incompatible', text, remedy)];
  });
  return orPass('contract', findings.flat(), say`Every provider works with the contract ${{ contract }}.`);
}
