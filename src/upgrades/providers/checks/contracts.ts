/** Whether every provider works with the core provider, as the run leaves it and on the way. */
import { listed, say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, getCrd, storageVersionOf, typeOf } from '../../../kube/crds.js';
import { findIn, indexOf } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { grouped } from '../../../lib/grouped.js';
import { type CoreRelease, isCompatible } from '../../../releases/support.js';
import { about, failure, finding, orPass, unknown } from '../../../run/checks.js';
import { CLUSTER_CRD, contractsOf, findCrd, ONLY_V1BETA1 } from '../clusters.js';
import { crdsOf, type Installation } from '../install/installation.js';
import { type CurrentState, coreOf, type InstalledProvider } from '../inventory.js';
import { contractOfRelease } from '../plan/contracts.js';
import { servedBy } from '../plan/reach.js';

/** Whether a release of the core provider, with these objects, has stopped serving v1beta1. */
export function endsV1beta1(
  { session }: CurrentState,
  { version, objects }: Pick<Installation, 'version' | 'objects'>,
) {
  const clusters = findCrd(objects, CLUSTER_CRD);
  if (!clusters || storageVersionOf(clusters) !== 'v1beta2') return false;
  return !isCompatible(session.settings.tables, { version, contract: 'v1beta2', served: servedBy(objects) }, 'v1beta1');
}

/** The index of the hop that takes v1beta1 away, or -1. */
export function hopThatEndsV1beta1(current: CurrentState, hops: Installation[][]): number {
  const { label, version } = coreOf(current.inventory);
  if (endsV1beta1(current, { version, objects: current.live.all })) return -1;
  return hops.findIndex((hop) => hop.some((each) => each.name === label && endsV1beta1(current, each)));
}

export async function checkContracts(current: CurrentState, hops: Installation[][]): Promise<Check[]> {
  const ending = hopThatEndsV1beta1(current, hops);
  const [last, crds] = await Promise.all([
    checkAfter(current, hops.flat(), ending >= 0),
    ending >= 0 ? checkLabels(current, crdsOf(hops.flat())) : [],
  ]);
  // The providers run between two hops, and the run may stop there.
  const isEarly = ending >= 0 && ending < hops.length - 1 && last.findings.length === 0;
  const early = isEarly ? (await checkAfter(current, hops.slice(0, ending + 1).flat(), true)).findings : [];
  const passed = say`Every provider works with the contract ${{ contract: last.contract }}.`;
  return orPass('contract', [...last.findings, ...early, ...crds], passed);
}

/** A provider that stays is judged only where the core provider takes a contract away. */
async function checkAfter({ session, releases, inventory, live }: CurrentState, done: Installation[], ends: boolean) {
  const clusters = findCrd(live.all, CLUSTER_CRD);
  const liveContract = clusters && storageVersionOf(clusters);
  const core = coreOf(inventory);
  const installationOf = ({ label }: InstalledProvider) => done.findLast(({ name }) => name === label);
  const versionOf = (provider: InstalledProvider) => installationOf(provider)?.version ?? provider.version;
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
  if (!contract) return { contract, findings: [unlisted(core)] };
  const served = servedBy(installationOf(core)?.objects ?? live.all);
  const under: CoreRelease = { version: versionOf(core), contract, served };
  const works = (own: string) => isCompatible(session.settings.tables, under, own);
  const others = inventory.filter((each) => each !== core && (moves(each) || ends || contract !== liveContract));
  const findings = await concurrently(others, async (provider): Promise<Check[]> => {
    const own = await endingContractOf(provider);
    const offered = moves(provider) ? [] : live.crdsOf(provider.label).flatMap(contractsOf);
    if (!own) return offered.some(([each]) => works(each)) ? [] : [unlisted(provider)];
    if (works(own)) return [];
    const text = say`${{ release: release(provider) }} follows the contract ${{ contract: own }}, which ${{ core: release(core) }} (${{ coreContract: contract }}) does not serve.`;
    const remedy = advice`Upgrade both together. To see versions that fit: ${command`pawl upgrade plan`}`;
    return [about(provider.label, failure('contract/incompatible', text, remedy))];
  });
  return { contract, findings: findings.flat() };
}

/** The core provider goes by a CRD's labels, whatever its provider declares and whoever installed it. */
async function checkLabels({ kube, live }: CurrentState, wanted: Crd[]): Promise<Check[]> {
  const found = await kube.list(CRD, { labels: ONLY_V1BETA1, metadataOnly: true });
  const lacksLabel = (crd: Crd) => {
    const contracts = contractsOf(crd).map(([contract]) => contract);
    return contracts.includes('v1beta1') && !contracts.includes('v1beta2');
  };
  const left = ([...indexOf([...found, ...wanted]).values()] as Crd[]).filter(lacksLabel);
  const judged = await concurrently(left, async (each) => {
    const { name } = each.metadata;
    const crd = findIn(live.index, each) ?? (await getCrd(kube, name));
    const first = crd && kube.page(typeOf(crd as Crd), { metadataOnly: true, limit: 1 });
    const level = await first?.then(
      ({ items }) => (items.length > 0 ? ('fail' as const) : undefined),
      () => 'unknown' as const,
    );
    return { name, level: level ?? ('warn' as const) };
  });
  const STATES = {
    fail: 'They have objects.',
    unknown: 'Their objects cannot be read.',
    warn: 'They have no objects.',
  };
  return [...grouped(judged, ({ level }) => level)].map(([level, crds]) => {
    const names = crds.map(({ name }) => name);
    const text = say`The new core provider needs the label cluster.x-k8s.io/v1beta2, which these CRDs would lack: ${{ crds: listed(names, 3), count: names.length }}. ${STATES[level]}`;
    const remedy = 'Upgrade their provider to a release for the contract v1beta2, before the core provider or with it.';
    return about('crds', finding(level, 'contract/crd-label', text, remedy));
  });
}
