import { Refusal } from '../../../api/errors.js';
import { reason, say } from '../../../api/reasons.js';
import { minorsBetween, sameMinor } from '../../../lib/kubernetes-versions.js';
import type { ReleaseSeries } from '../../../releases/metadata.js';
import { isOldEnough, upgradesFrom } from '../../../releases/policy.js';
import type { Releases } from '../../../releases/releases.js';
import { isCompatible, type Tables } from '../../../releases/support.js';
import type { ContractPlan, UpgradeProvidersInput } from '../input.js';
import type { InstalledProvider } from '../inventory.js';

/** What a repository has for one installed provider. */
export interface AvailableUpgrades {
  provider: InstalledProvider;
  source: string;
  /** Of the installed version, where the repository says. */
  contract: string | undefined;
  /** For each contract, the newest release above the installed one; newest first. */
  upgrades: { version: string; contract: string }[];
  /** Of the core provider: the API versions of those releases whose CRDs were read. */
  served?: Record<string, string[] | undefined>;
}

export function contractOf(series: ReleaseSeries[] | undefined, version: string): string | undefined {
  return series?.find(({ major, minor }) => sameMinor(`v${major}.${minor}`, version))?.contract;
}

/** One plan for each contract that the core provider has or can reach, oldest first. The first entry is the core's. */
export function contractPlans(tables: Tables, available: AvailableUpgrades[]): ContractPlan[] {
  const [core] = available;
  const contracts = [core?.contract, ...(core?.upgrades ?? []).map(({ contract }) => contract).reverse()];
  return [...new Set(contracts.filter((contract) => contract !== undefined))].map((contract) => {
    const version = core?.upgrades.find((each) => each.contract === contract)?.version ?? core?.provider.version ?? '';
    const works = (own: string) => isCompatible(tables, { version, contract, served: core?.served?.[version] }, own);
    const rows = available.map((entry) => {
      const fits = (each: { contract: string }) => (entry === core ? each.contract === contract : works(each.contract));
      return { entry, next: entry.upgrades.find(fits)?.version };
    });
    // A provider with nothing newer blocks a plan only if what it has would not work with the new core.
    const behind = rows.filter(({ entry, next }) => !next && entry.contract && !works(entry.contract));
    const names = behind.map(({ entry }) => `${entry.provider.label} (${entry.contract})`).join(', ');
    const hasEnded = behind.some(({ entry: { contract: own = '' } }) =>
      isCompatible(tables, { version, contract, served: [own] }, own),
    );
    const cause = hasEnded
      ? `${core?.provider.label} ${version}, which serves only the contract ${contract}`
      : `the contract ${contract}`;
    return {
      contract,
      providers: rows.map(({ entry: { provider, source }, next }) => {
        const { label: name, namespace, type, version: current } = provider;
        return { name, namespace, type, current, next, source };
      }),
      ...(behind.length > 0 &&
        contract !== core?.contract && { obstacle: `No release of ${names} works with ${cause}.` }),
    };
  });
}

/** The newest plan that can be applied. */
export function latestOf(plans: ContractPlan[]): ContractPlan | undefined {
  return plans.findLast(({ obstacle }) => !obstacle);
}

export type Policy = UpgradeProvidersInput['policy'];

/** Asks every provider's repository what it could be upgraded to. */
export function listAvailable(releases: Releases, inventory: InstalledProvider[], policy: Policy) {
  return Refusal.collect(inventory.map((provider) => availableFor(releases, provider, policy)));
}

/** With `below`, only from the minors before that release's. */
export async function availableFor(releases: Releases, provider: InstalledProvider, policy: Policy, below?: string) {
  const upgrades: AvailableUpgrades['upgrades'] = [];
  // The newest metadata lists the older series too, so most releases need not be fetched at all.
  let known: ReleaseSeries[] = [];
  const isTaken = (contract: string | undefined) => upgrades.some((each) => each.contract === contract);
  for (const version of upgradesFrom(provider.version, await releases.versions(provider), policy?.upTo)) {
    if (isTaken(contractOf(known, version)) || (below && minorsBetween(version, below) <= 0)) continue;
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

export async function contractOfRelease(releases: Releases, provider: InstalledProvider, version: string) {
  return contractOf(await releases.releaseSeries(provider, version), version);
}
