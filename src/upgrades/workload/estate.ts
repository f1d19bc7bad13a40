/** The workload clusters' part of what `pawl route` reads, in a fixed number of requests. */
import pMemoize from 'p-memoize';
import { type Cause, cause, messageOf, Refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { keyOfWorkload } from '../../api/report.js';
import type { ReadEstateInput } from '../../api/route.js';
import { matcherOf } from '../../api/selector.js';
import { ascending, isVersion, minorOf, minorsBetween, parse, vendorOf } from '../../lib/kubernetes-versions.js';
import { isAlias } from '../../releases/kubernetes/targets.js';
import { dateOf, lastKnownPatch } from '../../releases/support.js';
import type { Estate, EstateWorkload, Offer } from '../../run/estate.js';
import type { PlanContext } from '../../run/operation.js';
import { lowestOf } from './checks/versions.js';
import { updatesInPlaceSilently } from './cluster/distributions.js';
import type { Observed } from './cluster/group.js';
import { Kinds } from './cluster/kinds.js';
import { observeAll, REPORT_PAGE_SIZE } from './cluster/observe.js';
import { sampleNodeOf } from './cluster/self-managed.js';
import { classKeyOf, topologyVersionOf } from './cluster/topology.js';
import type { Cluster, ClusterClass } from './cluster/types.js';
import { whyNotUpgradable } from './plan/find.js';
import { resolveVersions, type Start, startOf } from './plan/route.js';
import { whyNoSkipping } from './skip/stops.js';

export async function readWorkloads(context: PlanContext, input: ReadEstateInput): Promise<Partial<Estate>> {
  const kinds = await Kinds.ifInstalled(context.kube);
  if (!kinds) return {};
  // All of them, since one that the selector leaves out must stay supported too.
  const [clusters, classes] = await Promise.all([
    context.kube.list<Cluster>(kinds.core('Cluster'), { limit: REPORT_PAGE_SIZE }),
    context.kube.list<ClusterClass>(kinds.core('ClusterClass')),
  ]);
  const classByKey = new Map(classes.map((each) => [keyOfWorkload(each.metadata), each]));
  const matches = matcherOf(input.selector);
  const offers = new Offers(context, input.kubernetesVersion);
  const found: Pick<Estate, 'workloads' | 'unreadable'> = { workloads: [], unreadable: [] };
  const staying = clusters.filter(({ metadata }) => !metadata.deletionTimestamp);
  for (const observed of await observeAll(kinds, staying)) {
    const { cluster } = observed;
    const { namespace = '', name, labels } = cluster.metadata;
    const isChosen = matches(labels) && namespace === (input.namespace ?? namespace);
    const clusterClass = topologyVersionOf(cluster) ? classByKey.get(keyOfWorkload(classKeyOf(cluster))) : undefined;
    const [fault] = [...observed.refusals, whyNotUpgradable(observed, true)].flatMap((each) => each?.causes ?? []);
    const start = startOf(observed, clusterClass);
    if (fault || !isVersion(start.from)) {
      found.unreadable.push({
        ...(fault ?? noVersion(start.from)),
        workload: `${namespace}/${name}`,
        leftOut: !isChosen,
      });
      continue;
    }
    const isBehind = ({ version = '' }) => minorsBetween(version, input.kubernetesVersion ?? '') > 0;
    const strays = isChosen && !isBehind({ version: start.from }) ? observed.strays.filter(isBehind).length : 0;
    found.workloads.push({
      namespace,
      name,
      version: start.from,
      groups: groupsOf(observed, start.from),
      ...(!isChosen && { leftOut: true }),
      ...(!whyNoSkipping(topologyVersionOf(cluster) ? (clusterClass?.spec ?? {}) : undefined) && { canSkip: true }),
      ...(clusterClass && { hasClass: true }),
      ...(strays > 0 && { strays }),
      offer: await offers.indexFor(start),
      node: sampleNodeOf(observed)?.ids[0],
    });
  }
  return { ...found, offers: offers.all, doubts: offers.doubts };
}

function noVersion(text: string): Cause {
  const message = say`Its control plane's version "${{ version: text }}" is no Kubernetes version.`;
  return cause('workload-cluster/bad-version', message, "Upgrade it with its provider's own tools.");
}

/** Pools of one version count as one, so that the answer stays small. */
function groupsOf({ groups }: Observed, from: string): EstateWorkload['groups'] {
  const [controlPlane, ...pools] = groups.map((group) => ({
    version: lowestOf(group) ?? from,
    machines: updatesInPlaceSilently(group.object) ? 0 : group.desired,
  }));
  const sums = new Map<string, number>();
  for (const { version, machines } of pools) sums.set(version, (sums.get(version) ?? 0) + machines);
  return [...(controlPlane ? [controlPlane] : []), ...[...sums].map(([version, machines]) => ({ version, machines }))];
}

/** The exact version for each minor ahead of a cluster, as its plan would settle it. */
export class Offers {
  readonly all: Record<string, Offer>[] = [];
  readonly doubts: Cause[] = [];
  private readonly indexes = new Map<string, number>();

  constructor(
    private readonly context: PlanContext,
    private readonly goal: string | undefined,
  ) {}

  async indexFor(start: Start): Promise<number> {
    const { tables } = this.context.session.settings;
    const last = this.goal ?? ascending(Object.keys(tables.kubernetes)).at(-1) ?? start.from;
    const count = Math.min(minorsBetween(start.from, last), 100);
    const minors = Array.from({ length: Number.isFinite(count) ? count : 0 }, (_, at) => minorOf(start.from, at + 1));
    const entries = minors.map(async (minor) => [minor, await this.offerOf(minor, start)] as const);
    const offers = Object.fromEntries(await Promise.all(entries));
    const key = JSON.stringify(offers);
    if (!this.indexes.has(key)) this.indexes.set(key, this.all.push(offers) - 1);
    return this.indexes.get(key) as number;
  }

  private readonly offerOf = pMemoize(
    async (minor: string, start: Start): Promise<Offer> => {
      const { goal } = this;
      if (goal && !isAlias(goal) && minorOf(goal) === minor) return { version: goal };
      const { session, signal } = this.context;
      // A cluster that runs a prerelease goes on to releases.
      const suffix = vendorOf(start.from) && parse(start.from).suffix.replace(/^-(alpha|beta|rc)\.?\d+/, '');
      const likely = `${lastKnownPatch(session.settings.tables, minor) ?? `${minor}.0`}${suffix}`;
      const below = { ...start, from: `${minorOf(minor, -1)}.0${suffix}` };
      const http = { env: session.clusters.env, signal };
      try {
        return {
          version: (await resolveVersions({ version: minor }, below, session.settings.workloads, http)).version,
        };
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof Refusal && error.causes[0]?.check === 'version')
          return { version: likely, lacking: error.causes[0] };
        this.doubt(error);
        return { version: likely };
      }
    },
    { cacheKey: ([minor, { from, ofClass, picker }]) => JSON.stringify([minor, parse(from).suffix, ofClass, picker]) },
  );

  private doubt(error: unknown): void {
    const text = say`The newest patches of Kubernetes are not known, so the route takes those of ${{ date: dateOf(this.context.session.settings.tables) }}: ${messageOf(error)}`;
    this.doubts[0] ??= cause('route/patches-unknown', text, 'List the versions that you use in workloads.versions.');
  }
}
