import { Refusal } from '../../../api/errors.js';
import { isOldEnough, upgradesFrom } from '../../../releases/policy.js';
import type { ReleaseSeries, Releases } from '../../../releases/releases.js';
import type { UpgradeProvidersInput } from '../input.js';
import type { InstalledProvider } from '../inventory.js';
import { contractOf, type Offer } from './contracts.js';

type Policy = UpgradeProvidersInput['policy'];

/** Asks every provider's repository what it could be upgraded to. */
export async function offersFor(releases: Releases, inventory: InstalledProvider[], policy: Policy): Promise<Offer[]> {
  return Refusal.collect(inventory.map((provider) => offerFor(releases, provider, policy)));
}

async function offerFor(releases: Releases, provider: InstalledProvider, policy: Policy): Promise<Offer> {
  const upgrades: Offer['upgrades'] = [];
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
      releases.warnings.push(`Skipped ${provider.label} ${version}: its metadata names no contract for it.`);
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
