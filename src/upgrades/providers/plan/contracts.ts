import { seriesOf } from '../../../releases/policy.js';
import type { ReleaseSeries } from '../../../releases/releases.js';
import type { ContractPlan } from '../input.js';
import type { InstalledProvider } from '../inventory.js';

/** Older contracts that a core provider still serves beside its own. */
const ALSO_SERVED: Record<string, string[]> = { v1beta2: ['v1beta1'] };

/** What a repository has for one installed provider. */
export interface Offer {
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

/** One plan for each contract that the core provider has or can reach, oldest first. The first offer is the core's. */
export function contractPlans(offers: Offer[]): ContractPlan[] {
  const [core] = offers;
  const contracts = [core?.contract, ...(core?.upgrades ?? []).map(({ contract }) => contract).reverse()];
  return [...new Set(contracts.filter((contract) => contract !== undefined))].map((contract) => {
    const rows = offers.map((offer) => {
      const fits = (each: { contract: string }) =>
        offer === core ? each.contract === contract : isCompatible(contract, each.contract);
      return { offer, next: offer.upgrades.find(fits)?.version };
    });
    // A provider with nothing newer blocks a plan only if what it has would not work with the new core.
    const behind = rows.filter(({ offer, next }) => !next && offer.contract && !isCompatible(contract, offer.contract));
    const names = behind.map(({ offer }) => `${offer.provider.label} (${offer.contract})`).join(', ');
    return {
      contract,
      providers: rows.map(({ offer: { provider, source }, next }) => {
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
