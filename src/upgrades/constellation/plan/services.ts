/** The verdicts on the Helm releases: which of them a version has, from a release of upstream's or a written list. */

import { resolve } from 'node:path';
import { cause, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, type JsonObject } from '../../../kube/objects.js';
import type { PlanContext } from '../../../run/operation.js';
import { FIRST_LATER_MINOR, idKeyConfigOf, type JoinSnapshot, migratedJoin } from '../cluster/join-config.js';
import { type History, isPending, readRelease } from '../helm/history.js';
import { mergeValues } from '../helm/values.js';
import { SERVICES, type Service } from '../input.js';
import { notApplied, type PlannedPart, planPart } from '../parts.js';
import { type CatalogueSource, notInCatalogue, type OpenCatalogue, releaseIn } from '../sources/catalogue.js';
import { upstreamCommand } from '../upstream-cli.js';
import { isUpgrade, parseVersion, reaches, sameVersion } from '../versions.js';
import type { ClusterState } from './cluster-state.js';
import { planRelease, type ReleaseChange, type WantedRelease } from './release.js';
import { readDnsAddress, type ServicesRequest, wantedOfUpstream } from './upstream-releases.js';

/** The releases whose chart version is Constellation's own, and that every cluster has. */
const OWN: Service[] = ['constellation-operators', 'constellation-services'];

export interface ServicesPlan {
  verdicts: PlannedPart<ReleaseChange>[];
  /** Where the services go to v2.8: what their chart turns join-config into. */
  migrated?: JoinSnapshot | undefined;
}

export async function planServices(
  context: PlanContext,
  catalogue: CatalogueSource,
  cluster: ClusterState,
  request: ServicesRequest,
): Promise<ServicesPlan> {
  const { kube } = context;
  const { era, histories, platform, joinConfig, stored } = cluster;
  const { version } = request;
  const installed = await Promise.all(OWN.map((name) => deployedVersion(kube, histories.get(name))));
  const there = installed.every((each) => each && sameVersion(each, version));
  const whole = { name: 'services', from: installed.at(-1), to: version } as const;
  if (era === 'later' && !there && parseVersion(version) && !(await catalogue.consult())?.releases) {
    const text = "From v2.8 on, pawl needs a catalogue that was made from upstream's source.";
    const remedy = advice`Make one with \`pawl constellation catalogue\`, or first run ${upstreamCommand(version, ['helm'])}.`;
    return {
      verdicts: [notApplied(whole, [cause('constellation/no-upstream-catalogue', text, remedy)], 'leftToUpstream')],
    };
  }

  let migrated: JoinSnapshot | undefined;
  const { part, change: wanted } = await planPart(whole, async () => {
    if (!parseVersion(version))
      throw refusal(
        'constellation/version-malformed',
        say`"${{ version }}" is malformed.`,
        'Give a version such as v2.7.0.',
      );
    // Checked before the catalogue is read, so that a downgrade is not reported as a gap in it.
    if (whole.from && installed[0] && sameVersion(whole.from, installed[0])) isUpgrade(whole.from, version);
    const open = await (there ? catalogue.consult() : catalogue.require());
    const release = await releaseIn(open, version);
    if (!release) {
      const listed = open && era === 'early' && !reaches(version, FIRST_LATER_MINOR) ? open.services?.[version] : {};
      if (open && Object.keys(listed ?? {}).length > 0) return wantedOfList(open, cluster, request);
      if (there) return undefined;
      const early = Object.keys(open?.services ?? {}).filter((each) => !reaches(each, FIRST_LATER_MINOR));
      throw notInCatalogue(say`services of ${{ version }}`, [...(open?.releases ?? []), ...early]);
    }
    if (era === 'early' && reaches(version, FIRST_LATER_MINOR) && cluster.join) {
      migrated = migratedJoin(joinConfig, cluster.join, platform.variant, release.azureAttestation);
    }
    const live = { joinConfig, join: migrated ?? cluster.join, dnsAddress: await readDnsAddress(kube) };
    return wantedOfUpstream(kube, release, { ...request, ...platform, ...live, stored, histories });
  });
  if (!wanted) return { verdicts: [{ part }] };

  const verdicts = await Promise.all(wanted.map((each) => planRelease(context, histories.get(each.name), each)));
  const services = verdicts.find(({ part }) => part.name === 'constellation-services');
  if (services?.part.state !== 'refused') return { verdicts, migrated: services?.change && migrated };
  // A new release may take objects over from the services.
  const why = cause(
    'constellation/services-refused',
    'It comes with constellation-services, which is refused.',
    'Correct that.',
  );
  const isNew = ({ change }: PlannedPart<ReleaseChange>) => change && change.pinned.from === undefined;
  return { verdicts: verdicts.map((each) => (isNew(each) ? notApplied(each.part, [why]) : each)) };
}

async function deployedVersion(kube: KubeClient, history: History | undefined): Promise<string | undefined> {
  if (!history?.base || history.interrupted || isPending(history.latest.status)) return undefined;
  return (await readRelease(kube, history.base)).chart.metadata.version;
}

function wantedOfList(
  { services, folder }: OpenCatalogue,
  cluster: ClusterState,
  request: ServicesRequest,
): WantedRelease[] {
  return SERVICES.flatMap((name) => {
    const listed = services?.[request.version]?.[name];
    if (!listed) return [];
    const own = listed.values ?? {};
    return {
      name,
      chart: resolve(folder, listed.chart),
      stamp: request.version,
      destructive: listed.destructive ?? name === 'cert-manager',
      values: () => ({ values: name === 'constellation-services' ? withAttestation(own, cluster, request) : own }),
    };
  });
}

/** The values that v2.7 added, as upstream sets them. The list's own go first, and the request's variant before all. */
function withAttestation(listed: JsonObject, { stored, platform, joinConfig }: ClusterState, request: ServicesRequest) {
  const lacks = (key: string) =>
    reaches(request.version, '2.7') &&
    !dig(mergeValues(stored['constellation-services'] ?? {}, listed), 'join-service', key);
  const attestationVariant = request.variant ?? (lacks('attestationVariant') ? platform.variant : undefined);
  const variant = attestationVariant ? { attestationVariant } : undefined;
  const idKeys = platform.cloud === 'azure' && lacks('idKeyConfig') && { idKeyConfig: idKeyConfigOf(joinConfig) };
  return mergeValues(listed, {
    ...((variant || idKeys) && { 'join-service': { ...variant, ...idKeys } }),
    ...(variant && { 'verification-service': variant }),
  });
}
