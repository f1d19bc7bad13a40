import { durationMs } from '../../../api/duration.js';
import { Refusal } from '../../../api/errors.js';
import { didYouMean } from '../../../api/suggest.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { bypassOf, GitPlan } from '../../../run/delivery/plan.js';
import { workloadScope } from '../../../run/lock/table.js';
import type { Draft, PlanContext } from '../../../run/operation.js';
import { windowAt } from '../../../run/window.js';
import { Findings } from '../checks/findings.js';
import { outlookOf } from '../checks/outlook.js';
import { checkGroups, checkVersions, pausesOf, unsettled } from '../checks/readiness.js';
import { checkOwners, checkSelfHosted, rehearse } from '../checks/rehearsal.js';
import { assess } from '../cluster/assess.js';
import { hasAnnotation, textAt } from '../cluster/contract.js';
import { Kinds } from '../cluster/kinds.js';
import { readPoolNodes } from '../cluster/nodes.js';
import { clonedFrom, type Group, type Observed, observe, SLOTS, type Slot } from '../cluster/observe.js';
import { PAUSED_BY_PAWL } from '../cluster/pool-marks.js';
import { CONCURRENCY, hasTopology, positionOf, scopeOf } from '../cluster/topology.js';
import { holdingWorkers } from '../gates.js';
import type { UpgradeWorkloadClusterInput as Input, WorkloadDetails } from '../input.js';
import { type Hop, hopChanges, isChange, movesMinor, movesVersion, type Pinned } from '../pinned.js';
import { driftOf, suspicionOf } from '../templates/clone.js';
import { diffOf, machinesReplaced } from './changes.js';
import { rehearseInGit } from './git.js';
import { type GroupSources, planHops } from './moves.js';
import { rollbackOver, supersededHop } from './predecessor.js';
import { resolveVersions, type Start, startOf } from './resolve.js';
import { type HopRequest, routeOf } from './route.js';
import { summaryOf } from './summary.js';
import { inOrder } from './targets.js';
import { planTopologyHops } from './topology-moves.js';

const DEFAULT_RETENTION = '7d';

interface Way {
  hops: Hop[];
  /** In the order in which they roll. */
  groups: Group[];
  /** Empty for a ClusterClass cluster, whose groups pawl does not write. */
  subjects: GroupSources[];
  concurrency: number;
}

export async function planWorkload(context: PlanContext, input: Input): Promise<Draft<WorkloadDetails, Pinned>> {
  const { kube } = context;
  const { namespace, name } = input;
  const kinds = await Kinds.open(kube);
  const observed = await observeOrRefuse(kinds, input);
  if (input.readNodes) await readPoolNodes(context, observed);
  const { cluster } = observed;
  const findings = new Findings();
  const way = await (hasTopology(cluster) ? planTopology : planDirect)(context, kinds, observed, input, findings);
  const { groups, subjects, concurrency } = way;
  const superseding = context.superseding !== undefined;
  const needed = way.hops.filter((hop) => superseding || hopChanges(hop) || hop === way.hops.at(-1));
  const hops = holdingWorkers(needed, input);
  const underWay = groups.map((group) => assess(group)).some(({ outdated, fault }) => outdated > 0 || fault);
  const changes = superseding || underWay || hops.some(hopChanges);

  checkVersions(observed, hops, findings);
  const git = changes ? await GitPlan.open(context, input.waive) : undefined;
  const delivery = git ?? (changes ? bypassOf(context, input.waive) : undefined);
  if (git) await rehearseInGit(git, cluster, subjects, hops);
  const gitPin = await git?.pin(workloadScope(namespace, name));
  if (changes) {
    checkStart(cluster, { ...way, hops }, superseding, findings);
    checkGroups(observed, hops, findings);
    // A webhook would only refuse a way with a gap once more, in words of its own.
    if (!findings.hasFailed('hops')) {
      await rehearse(kube, cluster, subjects, hops, findings);
      findings.pass('admission', 'The API server accepts dry runs of the new templates and of the first hop.');
    }
    if (!git) await checkOwners(kube, cluster, subjects, hops, findings);
    await checkSelfHosted(kube, observed, findings);
    findings.pass('paused', 'Nothing is paused.');
    findings.pass('settled', 'Every machine is on its spec and working.');
    if (!gitPin && delivery === git) findings.pass('gitops', 'No GitOps tool manages what changes.');
  }
  const [first, ...later] = hops;
  const superseded = await supersededHop(context, cluster);
  const firstVersion = hops.flatMap(({ moves }) => moves).find(movesVersion);
  return {
    changes,
    summary: changes ? [...summaryOf(hops, concurrency), ...(delivery?.summary ?? [])] : [],
    checks: [
      ...findings.checks,
      ...(delivery?.checks ?? []),
      ...(changes ? await outlookOf(context, input, { groups, hops }) : []),
    ],
    pointOfNoReturn:
      firstVersion &&
      (hasTopology(cluster)
        ? `the write of ${firstVersion.to.version} to spec.topology.version`
        : `the first Machine of ${firstVersion.id} that joins with ${firstVersion.to.version}`),
    details: {
      namespace,
      name,
      clusterUid: cluster.metadata.uid,
      topology: hasTopology(cluster),
      from: groups[0]?.version,
      to: hops.at(-1)?.version,
      hops: hops.map(({ version, moves }) => ({
        version,
        changesVersion: moves.some(movesVersion),
        changesMinor: moves.some(movesMinor),
      })),
      pools: groups.slice(1).map(({ id }) => id),
      concurrency,
      machines: machinesReplaced(groups, hops),
      diff: diffOf(cluster, subjects, hops),
      window: input.window && { ...input.window, now: windowAt(input.window, Date.now()) },
      ...(gitPin && { git: true }),
    },
    pinned: {
      namespace,
      name,
      uid: cluster.metadata.uid ?? '',
      hops: first && superseded ? [{ ...first, rollback: rollbackOver(first, superseded, cluster) }, ...later] : hops,
      concurrency,
      keepTemplatesMs: durationMs(input.keepTemplates ?? DEFAULT_RETENTION),
      readNodes: input.readNodes ?? false,
      waived: [...(input.waive ?? [])].sort(),
      superseding,
      ...(gitPin && { git: gitPin }),
    },
  };
}

export async function noSuchCluster(kinds: Kinds, namespace: string | undefined, name: string): Promise<Refusal> {
  const { items } = await kinds.kube.page(kinds.core('Cluster'), { namespace, metadataOnly: true });
  const known = items.map(({ metadata }) => metadata.name);
  const listed = known.length > 0 ? `That namespace has: ${known.slice(0, 20).join(', ')}.` : 'Check the namespace.';
  const message = `There is no Cluster ${namespace}/${name}.`;
  return new Refusal({ check: 'workload-cluster', message, remedy: didYouMean(name, known) ?? listed });
}

export async function observeOrRefuse(
  kinds: Kinds,
  input: Pick<Input, 'namespace' | 'name' | 'version'>,
): Promise<Observed> {
  const observed = await observe(kinds, input, { wholeParts: true });
  if (!observed) throw await noSuchCluster(kinds, input.namespace, input.name);
  const { cluster, groups } = observed;
  const refusal = (message: string, remedy: string) => new Refusal({ check: 'workload-cluster', message, remedy });
  if (cluster.metadata.deletionTimestamp) throw refusal(`${nameOf(cluster)} is being deleted.`, 'Leave it.');
  const [first] = groups;
  if (first?.role !== 'controlPlane') {
    throw refusal(`${nameOf(cluster)} has no control plane object.`, 'Check its spec.controlPlaneRef.');
  }
  if (input.version && !first.version) {
    throw refusal(`${nameOf(first.object)} has no spec.version.`, "Upgrade it by its provider's own means.");
  }
  return observed;
}

export async function classOf(kinds: Kinds, cluster: KubeObject): Promise<KubeObject> {
  const field = (...path: string[]) => textAt(cluster, 'spec', 'topology', ...path);
  const ref = {
    ...kinds.core('ClusterClass'),
    name: field('classRef', 'name') ?? field('class') ?? '',
    namespace: field('classRef', 'namespace') ?? field('classNamespace') ?? cluster.metadata.namespace,
  };
  const clusterClass = await kinds.kube.get(ref);
  if (clusterClass) return clusterClass;
  throw new Refusal({ check: 'topology', message: `There is no ${nameOf(ref)}.`, remedy: 'Restore it.' });
}

async function stopsOf(
  { session, signal }: PlanContext,
  input: Input,
  start: Start,
  findings: Findings,
): Promise<HopRequest[]> {
  const { version: wanted, via } = input;
  if (!wanted) return routeOf(input, start.from, findings);
  const { workloads } = session.settings;
  const http = { env: session.clusters.env, signal };
  const { version, between } = await resolveVersions({ version: wanted, via }, start, workloads, http);
  return routeOf({ ...input, version }, start.from, findings, between, workloads.versions);
}

async function planDirect(
  context: PlanContext,
  kinds: Kinds,
  observed: Observed,
  input: Input,
  findings: Findings,
): Promise<Way> {
  if (input.imageVariable) {
    findings.fail('topology', `${nameOf(observed.cluster)} has no ClusterClass.`, 'Leave out --image-variable.');
  }
  const groups = inOrder(observed.groups, input.order ?? [], findings);
  const read = await concurrently(groups, (group) => readSubject(kinds, group), 8);
  const subjects = read.map((subject) => ({ ...subject, edited: editedSlots(subject, input.rotate, findings) }));
  const stops = await stopsOf(context, input, startOf(observed), findings);
  const hops = planHops(observed.cluster, subjects, stops, findings, context.superseding !== undefined);
  return { hops, groups, subjects, concurrency: input.concurrency ?? 1 };
}

async function readSubject(kinds: Kinds, group: Group): Promise<GroupSources> {
  const infrastructure = group.providerPool ?? group.templates.infrastructure?.ref;
  const bootstrap = group.templates.bootstrap?.ref;
  return {
    group,
    sources: {
      infrastructure: infrastructure && (await kinds.kube.get(infrastructure)),
      bootstrap: bootstrap && (await kinds.kube.get(bootstrap)),
    },
    schema: infrastructure && (await kinds.of(infrastructure)).schema,
    edited: [],
  };
}

/** The templates to rotate. Without `rotate` an edit is only reported, since any rollout spreads it. */
function editedSlots({ group, sources }: GroupSources, rotate: boolean | undefined, findings: Findings): Slot[] {
  return SLOTS.filter((slot) => {
    const ref = group.templates[slot]?.ref ?? (slot === 'infrastructure' ? group.providerPool : undefined);
    const source = sources[slot];
    if (ref && !source) {
      findings.fail(
        'template',
        `${nameOf(group.object)} refers to ${nameOf(ref)}, which does not exist.`,
        'Restore it.',
      );
    }
    if (!source || group.role === 'pool') return false;
    const made = group.members.filter((member) => clonedFrom(member, slot) === source.metadata.name);
    const parts = made.flatMap((member) => member.parts[slot] ?? []);
    const fields = [...new Set(parts.flatMap((part) => driftOf(source, part)))];
    if (fields.length > 0 && !rotate) {
      const message = `${nameOf(source)} was edited in place (${fields.join(', ')}); every new machine gets that edit.`;
      findings.warn('edited', message, 'To roll the machines onto it, use --rotate.');
    }
    const [oldest] = parts.map(({ metadata }) => metadata.creationTimestamp ?? '').sort();
    return Boolean(rotate && (fields.length > 0 || suspicionOf(source, oldest)));
  });
}

async function planTopology(
  context: PlanContext,
  kinds: Kinds,
  observed: Observed,
  input: Input,
  findings: Findings,
): Promise<Way> {
  const { cluster } = observed;
  const clusterClass = await classOf(kinds, cluster);
  const rank = (group: Group) => (group.role === 'pool' ? 1e6 : 0) + positionOf(cluster, scopeOf(group));
  const groups = observed.groups.filter(scopeOf).sort((a, b) => rank(a) - rank(b));
  const stops = await stopsOf(context, input, startOf({ ...observed, groups }, clusterClass), findings);
  const exact = { ...input, version: stops.at(-1)?.version };
  const hops = planTopologyHops({ cluster, clusterClass, groups }, exact, stops, findings);
  return { hops, groups, subjects: [], concurrency: Number(cluster.metadata.annotations?.[CONCURRENCY]) || 1 };
}

function checkStart(
  cluster: KubeObject,
  { hops, groups, subjects }: Way,
  superseding: boolean,
  findings: Findings,
): void {
  const moves = hops[0]?.moves ?? [];
  const changing = new Set(hops.flatMap((hop) => hop.moves.filter(isChange).map(({ id }) => id)));
  const objects = groups
    .filter(({ id, role }) => changing.has(id) || role === 'controlPlane')
    .map(({ object }) => object);
  const pools = subjects
    .filter(({ group }) => group.role === 'pool' && changing.has(group.id))
    .flatMap(({ sources }) => sources.infrastructure ?? [])
    .filter((pool) => !hasAnnotation(pool, PAUSED_BY_PAWL));
  for (const { on, remedy = '' } of pausesOf([cluster, ...objects, ...pools]))
    findings.fail('paused', `${on}.`, remedy);
  for (const { on } of unsettled(cluster, groups, moves)) {
    findings.add(
      superseding ? 'warn' : 'fail',
      'settled',
      `The cluster is not settled: ${on}.`,
      'Wait for it, or repair it.',
    );
  }
}
