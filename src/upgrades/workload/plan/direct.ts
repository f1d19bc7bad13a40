import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { nameOf } from '../../../kube/objects.js';
import { failure, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { readPoolConfig } from '../bootstrap/pool-config.js';
import { clonedFrom, type Group, type Observed, SLOTS } from '../cluster/group.js';
import type { Kinds } from '../cluster/kinds.js';
import { readingTogether, sourceRefsOf } from '../cluster/together.js';
import type { CoreDNSPlan } from '../coredns/plan.js';
import type { UpgradeWorkloadClusterInput as Input } from '../input.js';
import { driftOf, signOfEdit } from '../templates/clone.js';
import { inOrder } from './group-names.js';
import { type EditableGroup, planHops } from './moves.js';
import type { Planned } from './rollout.js';
import { resolveRoute, startOf } from './route.js';

type CheckedGroup = EditableGroup & { checks: Check[] };

export async function planDirect(
  context: PlanContext,
  kinds: Kinds,
  observed: Observed,
  input: Input,
  coreDNS: CoreDNSPlan,
): Promise<Planned> {
  const { cluster } = observed;
  const { groups, checks } = inOrder(observed.groups, input.order);
  if (input.imageVariable) {
    const text = say`${{ object: nameOf(cluster) }} has no ClusterClass.`;
    checks.unshift(failure('topology/image-variable', text, advice`Leave out ${option('imageVariable')}.`));
  }
  if ([input, ...(input.via ?? [])].some((each) => each.class)) {
    const text = say`${{ object: nameOf(cluster) }} has no ClusterClass, and Cluster API gives none to a cluster that exists.`;
    checks.unshift(failure('topology/class', text, advice`Leave out ${option('class')}.`));
  }
  const together = kinds.withClient(readingTogether(kinds.kube, sourceRefsOf(groups)));
  const sources = await concurrently(groups, (group) => readSources(together, group, input.rotate), 8);
  const resolved = await resolveRoute(context, input, startOf(observed));
  const { imageFields } = context.session.settings.workloads;
  const options = { input, imageFields, superseding: context.superseding !== undefined };
  const planned = planHops(cluster, sources, await coreDNS.addTo(resolved.route), options);
  checks.push(...[...sources, resolved, planned].flatMap((each) => each.checks));
  return { ...planned, groups, sources, concurrency: input.concurrency ?? 1, checks };
}

/** Without `rotate` a template that was edited in place is only reported, since any rollout spreads the edit. */
async function readSources(kinds: Kinds, group: Group, rotate = false): Promise<CheckedGroup> {
  const { sources, edited, checks }: Omit<CheckedGroup, 'group' | 'schemas'> = { sources: {}, edited: [], checks: [] };
  const infrastructure = group.providerPool ?? group.templates.infrastructure?.ref;
  for (const slot of SLOTS) {
    const ref = slot === 'infrastructure' ? infrastructure : group.templates[slot]?.ref;
    const source = ref && (await kinds.kube.get(ref));
    sources[slot] = source;
    if (ref && !source) {
      const text = say`${{ object: group.name }} refers to ${{ template: nameOf(ref) }}, which does not exist.`;
      checks.push(failure('template/missing', text, 'Restore it.'));
    }
    if (!source || group.role === 'pool') continue;
    const made = group.machines.filter((machine) => clonedFrom(machine, slot) === source.metadata.name);
    const parts = made.flatMap((machine) => machine.parts[slot] ?? []);
    const fields = [...new Set(parts.flatMap((part) => driftOf(source, part)))];
    if (fields.length > 0 && !rotate) {
      const text = say`${{ template: nameOf(source) }} was edited in place (${{ fields }}); every new machine gets that edit.`;
      checks.push(
        warning('edited/in-place', text, advice`To roll the machines onto it, use ${option('rotate', true)}.`),
      );
    }
    const [oldest] = parts.map(({ metadata }) => metadata.creationTimestamp ?? '').sort();
    if (rotate && (fields.length > 0 || signOfEdit(source, oldest))) edited.push(slot);
  }
  if (group.role === 'pool') sources.bootstrap = await readPoolConfig(kinds, group);
  const holders = { infrastructure, bootstrap: group.role === 'controlPlane' ? group.object : sources.bootstrap };
  const schemas: EditableGroup['schemas'] = {};
  for (const slot of SLOTS) {
    const type = holders[slot];
    schemas[slot] = type && (await kinds.of({ apiVersion: type.apiVersion, kind: type.kind, name: '' })).schema;
  }
  return { group, sources, edited, checks, schemas };
}
