import { durationMs } from '../../../api/duration.js';
import type { Check } from '../../../api/run.js';
import { orPass } from '../../../run/checks.js';
import { checkOwnerRules } from '../../../run/closure.js';
import { bypassOf, GitPlan } from '../../../run/delivery/plan.js';
import { workloadScope } from '../../../run/lock/table.js';
import type { KindPlan, PlanContext } from '../../../run/operation.js';
import { windowAt } from '../../../run/window.js';
import { supersededPin } from '../../superseded.js';
import { movesAddons, timesOf, wayBackOver } from '../addons/move.js';
import { planAddons } from '../addons/plan.js';
import { rehearseAddons } from '../addons/rehearsal.js';
import { checkImpact } from '../checks/impact.js';
import { checkModel, surroundingsOf } from '../checks/model.js';
import { checkOwners } from '../checks/owners.js';
import { checkGroups, checkStart } from '../checks/readiness.js';
import { rehearse, rehearseInGit } from '../checks/rehearsal.js';
import { checkSelfManaged, runsAlone } from '../checks/self-managed.js';
import { checkSkew, checkVersions } from '../checks/versions.js';
import { classOf, planTopology } from '../class/plan.js';
import { assess } from '../cluster/assess.js';
import { Kinds } from '../cluster/kinds.js';
import { readPoolNodes } from '../cluster/observe.js';
import { rulesOf } from '../cluster/owner.js';
import { topologyVersionOf } from '../cluster/topology.js';
import { CoreDNSPlan } from '../coredns/plan.js';
import { pointOfNoReturnOf } from '../coredns/undo.js';
import { promiseOf } from '../coredns/verify.js';
import type { UpgradeWorkloadClusterInput as Input, WorkloadDetails } from '../input.js';
import { directModel } from '../model/direct.js';
import { type Hop, hopChanges, isChange, movesMinor, movesVersion, type Pinned } from '../pinned.js';
import { hasStepsLeft } from '../skip/hold.js';
import { checkSkipping, countsOf } from '../skip/report.js';
import { planDirect } from './direct.js';
import { observeOrRefuse } from './find.js';
import { rollbackOver, supersededHop } from './rollback.js';
import type { Planned } from './rollout.js';
import { transitionsOf } from './rollout.js';
import { diffOf, machinesReplaced, summaryOf } from './summary.js';

const DEFAULT_RETENTION = '7d';

/** Groups that share a template, and hops that share a setting, find the same faults. */
export function distinct(checks: Check[]): Check[] {
  return [...new Map(checks.map((check) => [`${check.name}/${check.message}`, check])).values()];
}

function pointOfNoReturnUnderClass(hops: Hop[]): string {
  const { from, to, step } = hops.find(({ moves }) => moves.some(movesVersion))?.topology ?? {};
  return step && from === to ? `the control plane's step to ${step}` : `the write of ${to} to spec.topology.version`;
}

/** CoreDNS moves with the control plane, and under a ClusterClass that step has the hop's one write. */
function noReturnStepOf(hops: Hop[], hasClass: boolean): string | undefined {
  const hop = hops.find(({ moves }) => moves.some(movesVersion)) ?? hops.find((each) => pointOfNoReturnOf([each]));
  if (!hop) return undefined;
  const isOfPool = !hasClass && hop.moves.findIndex(movesVersion) > 0;
  return `hop-${hops.indexOf(hop) + 1}/${isOfPool ? 'workers' : 'control-plane'}`;
}

export async function planWorkload(context: PlanContext, input: Input): Promise<KindPlan<WorkloadDetails, Pinned>> {
  const { namespace, name } = input;
  const kinds = await Kinds.open(context.kube);
  const observed = await observeOrRefuse(kinds, input, context.round);
  if (input.readNodes) await readPoolNodes(context, observed);
  const { cluster } = observed;
  const clusterClass = await classOf(kinds, cluster);
  const coreDNS = CoreDNSPlan.of(context, observed, input);
  const planned: Planned = await (clusterClass
    ? planTopology(context, kinds, observed, clusterClass, input, coreDNS)
    : planDirect(context, kinds, observed, input, coreDNS));
  const { groups, concurrency, checks } = planned;
  const superseding = context.superseding !== undefined;
  const addons = await planAddons(kinds, cluster, planned.hops, input, context.session.settings.workloads);
  checks.push(...addons.checks);
  const hops = planned.hops.filter(
    (hop) => superseding || hopChanges(hop) || movesAddons(hop) || hop === planned.hops.at(-1),
  );
  // The topology controller would start the workers the moment that the control plane is done.
  for (const hop of clusterClass && input.gates?.afterControlPlane?.length ? hops : []) hop.holdsWorkers = true;
  const rollout = {
    hops,
    groups,
    transitions: transitionsOf(planned.sources, hops),
    addons: addons.objects,
    rebases: planned.rebases,
  };
  const model =
    planned.model?.map((each) => ({ ...each, index: hops.indexOf(each.hop) })) ?? directModel(rollout.transitions);
  const skipping = countsOf(rollout, planned.skippable);
  const underWay = groups.map((group) => assess(group)).some((each) => each.outdated > 0 || each.wrongKubelet);
  const changes = superseding || underWay || addons.changes || hops.some(hopChanges);

  const has = (check: string) => checks.some((each) => each.name === check);
  const pass = (check: string, text: string) => checks.push(...(has(check) ? [] : orPass(check, [], text)));
  // Hops with a gap are not those that will be made: their skew says nothing, and a webhook would refuse them again.
  checks.push(...checkVersions(observed, hops), ...(has('hops') ? [] : checkSkew(observed, hops)));
  const git = changes ? await GitPlan.open(context, input.waive) : undefined;
  const delivery = git ?? (changes ? bypassOf(context, input.waive) : undefined);
  if (git) await rehearseInGit(git, cluster, rollout);
  const gitPin = await git?.pin(workloadScope(namespace, name), (await supersededPin<Pinned>(context))?.git);
  if (changes) {
    checks.push(...checkStart(cluster, rollout, superseding), ...checkGroups(observed, hops));
    checks.push(...checkSkipping(cluster, rollout, skipping));
    checks.push(...checkModel(model, await surroundingsOf(context, kinds, observed, input)));
    if (!has('hops')) {
      checks.push(
        ...(await rehearse(context.kube, cluster, rollout, model)),
        ...(await rehearseAddons(context.kube, rollout)),
      );
      pass('admission', 'The API server accepts dry runs of the new templates and of the first hop.');
    }
    checks.push(...(await checkOwners(context.kube, cluster, rollout, git)));
    checks.push(...(await checkSelfManaged(context, observed, hops.at(-1)?.version)));
    pass('paused', 'Nothing is paused.');
    pass('settled', 'Every Machine matches its spec and is healthy.');
    if (!gitPin && delivery === git) pass('gitops', 'No GitOps tool manages what changes.');
  }
  checks.push(...(await coreDNS.check(hops, model)));
  const [first, ...later] = hops;
  const superseded = await supersededHop(context, cluster);
  const firstVersion = hops.flatMap(({ moves }) => moves).find(movesVersion);
  const impact = changes ? await checkImpact(context, input, { cluster, groups }, rollout) : [];
  const ownerRules = rulesOf(observed);
  if (changes) checks.push(...checkOwnerRules(ownerRules, input, Date.now()));
  return {
    changes,
    ownerRules,
    alone: runsAlone(checks),
    summary: changes ? [...summaryOf(hops, concurrency), ...(delivery?.summary ?? [])] : [],
    checks: [
      ...distinct(checks),
      ...(delivery?.checks ?? []),
      ...impact,
      ...(changes ? promiseOf(hops, groups, impact) : []),
    ],
    pointOfNoReturn: !firstVersion
      ? pointOfNoReturnOf(hops)
      : clusterClass
        ? pointOfNoReturnUnderClass(hops)
        : `the first Machine of ${firstVersion.id} that joins with ${firstVersion.to.version}`,
    noReturnStep: noReturnStepOf(hops, clusterClass !== undefined),
    details: {
      namespace,
      name,
      clusterUid: cluster.metadata.uid,
      topology: clusterClass !== undefined,
      ...(clusterClass && hasStepsLeft(observed) && { headingFor: topologyVersionOf(cluster) }),
      from: groups[0]?.version,
      to: hops.at(-1)?.version,
      hops: hops.map(({ version, moves, addons }) => ({
        version,
        changesVersion: moves.some(movesVersion),
        changesMinor: moves.some(movesMinor),
        addons: timesOf({ addons }),
        ...(moves.some(({ skips }) => skips) && !moves.slice(1).some(isChange) && { workersStay: true as const }),
      })),
      pools: groups.slice(1).map(({ id }) => id),
      concurrency,
      machines: machinesReplaced(rollout),
      ...(skipping && { skipping }),
      diff: diffOf(cluster, rollout),
      window: input.window && { ...input.window, now: windowAt(input.window, Date.now()) },
      ...(gitPin && { git: true }),
    },
    pinned: {
      namespace,
      name,
      uid: cluster.metadata.uid ?? '',
      hops:
        first && superseded
          ? [
              {
                ...first,
                rollback: rollbackOver(first, superseded, cluster),
                addonsBack: wayBackOver(first, superseded),
              },
              ...later,
            ]
          : hops,
      concurrency,
      keepTemplatesMs: durationMs(input.keepTemplates ?? DEFAULT_RETENTION),
      readNodes: input.readNodes ?? false,
      inspect: input.inspect,
      waived: [...(input.waive ?? [])].sort(),
      superseding,
      ...(gitPin && { git: gitPin }),
    },
  };
}
