import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import type { Releases } from '../../../releases/releases.js';
import { failure, finding, orPass } from '../../../run/checks.js';
import { coreOf, type InstalledProvider } from '../inventory.js';
import { contractOfRelease, isCompatible } from '../plan/contracts.js';

/** Whether every provider, moved or not, works with the core provider as the run leaves it. */
export async function checkContracts(
  releases: Releases,
  inventory: InstalledProvider[],
  targets: Record<string, string>,
  liveContract: string | undefined,
): Promise<Check[]> {
  const core = coreOf(inventory);
  const versionOf = ({ label, version }: InstalledProvider) => targets[label] ?? version;
  const moves = (provider: InstalledProvider) => versionOf(provider) !== provider.version;
  const contractOf = (provider: InstalledProvider) =>
    // A release that stays is not needed for the upgrade, so its repository may be out of reach.
    contractOfRelease(releases, provider, versionOf(provider)).catch((error: unknown) =>
      moves(provider) ? Promise.reject(error) : undefined,
    );
  const release = (provider: InstalledProvider) => `${provider.label} ${versionOf(provider)}`;
  const unknown = (provider: InstalledProvider): Check => {
    const text = say`The contract of ${{ release: release(provider) }} is unknown: no metadata.yaml with its series was found.`;
    const remedy = 'Add the file to the repository or to the overrides folder.';
    return finding(moves(provider) ? 'fail' : 'warn', 'contract/unknown', text, remedy);
  };

  const contract = (moves(core) ? undefined : liveContract) ?? (await contractOf(core));
  if (!contract) return [unknown(core)];
  const others = inventory.filter((provider) => provider !== core && (moves(provider) || contract !== liveContract));
  const findings = await concurrently(others, async (provider): Promise<Check[]> => {
    const own = await contractOf(provider);
    if (!own) return [unknown(provider)];
    if (isCompatible(contract, own)) return [];
    const text = say`${{ release: release(provider) }} follows the contract ${{ contract: own }}, which ${{ core: release(core) }} (${{ coreContract: contract }}) does not serve.`;
    const remedy = advice`Upgrade both together. To see versions that fit: ${command`pawl upgrade plan`}`;
    return [failure('contract/incompatible', text, remedy)];
  });
  return orPass('contract', findings.flat(), say`Every provider works with the contract ${{ contract }}.`);
}
