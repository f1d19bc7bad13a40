import { Refusal } from '../../../api/errors.js';
import { reason, say } from '../../../api/reasons.js';
import { isOldEnough, seriesOf, upgradesFrom } from '../../../releases/policy.js';
import type { ReleaseSeries, Releases } from '../../../releases/releases.js';
import type { ContractPlan, UpgradeProvidersInput } from '../input.js';
import type { InstalledProvider } from '../inventory.js';

/** Older contracts that a core provider still serves beside its own. */
const ALSO_SERVED: Record<string, string[]> = { v1beta2: ['v1beta1'] };

/** What a repository has for one installed provider. */
export interface AvailableUpgrades {
  provider: InstalledProvider;
  source: string;
  /** Of the installed version, where the repository says. */
  contract: string | undefined;
  /** For each contract, the newest release above the installed one; newest first. */
  upgrades: { version: string; contract: string }[];
}

export function isCompatible(coreContract: string, contract: string): boolean {
  return coreContract === contract || Boolean(ALSO_SERVED[coreContract]?.includes(contract));
}

export function contractOf(series: ReleaseSeries[] | undefined, version: string): string | undefined {
  const { major, minor } = seriesOf(version);
  return series?.find((each) => each.major === major && each.minor === minor)?.contract;
}

/** One plan for each contract that the core provider has or can reach, oldest first. The first entry is the core's. */
export function contractPlans(available: AvailableUpgrades[]): ContractPlan[] {
  const [core] = available;
  const contracts = [core?.contract, ...(core?.upgrades ?? []).map(({ contract }) => contract).reverse()];
  return [...new Set(contracts.filter((contract) => contract !== undefined))].map((contract) => {
    const rows = available.map((entry) => {
      const fits = (each: { contract: string }) =>
        entry === core ? each.contract === contract : isCompatible(contract, each.contract);
      return { entry, next: entry.upgrades.find(fits)?.version };
    });
    // A provider with nothing newer blocks a plan only if what it has would not work with the new core.
    const behind = rows.filter(({ entry, next }) => !next && entry.contract && !isCompatible(contract, entry.contract));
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
export async function listAvailable(
  releases: Releases,
  inventory: InstalledProvider[],
  policy: Policy,
): Promise<AvailableUpgrades[]> {
  return Refusal.collect(inventory.map((provider) => availableFor(releases, provider, policy)));
}

async function availableFor(
  releases: Releases,
  provider: InstalledProvider,
  policy: Policy,
): Promise<AvailableUpgrades> {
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

export async function contractOfRelease(
  releases: Releases,
  provider: InstalledProvider,
  version: string,
): Promise<string | undefined> {
  return contractOf(await releases.releaseSeries(provider, version), version);
}
