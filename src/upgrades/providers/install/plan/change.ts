import { listed, say } from '../../../../api/reasons.js';
import { advice, option } from '../../../../api/remedies.js';
import type { Check } from '../../../../api/run.js';
import { isCrd } from '../../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import type { Secret } from '../../../../kube/types.js';
import { CERT_MANAGER } from '../../../../releases/labels.js';
import { failure, warning } from '../../../../run/checks.js';
import type { ComponentChange } from '../../input.js';
import { belongsTo, type Installation, withoutSchema } from '../installation.js';
import type { LiveObjects } from '../live.js';
import { findIn, indexOf } from '../object-index.js';
import { droppedBy } from '../prune.js';
import type { ConfiguredRelease } from '../settings/render.js';
import { type Assessment, assess, assessAgainst } from './assess.js';
import { highlightsOf } from './describe.js';

/** One release put in the place of another: what to save, what to show, and what to warn of. */
export interface PlannedChange {
  installation: Installation;
  shown: ComponentChange;
  checks: Check[];
  assessments: Assessment[];
}

export interface ChangeRequest {
  target: Pick<Installation, 'name' | 'namespace' | 'version' | 'provider' | 'plain' | 'operator'>;
  from: string | undefined;
  release: ConfiguredRelease;
  /** The manifest that is being replaced, where it is known. */
  previous: KubeObject[];
}

/** A change to the cluster as it is now, tried with dry runs. */
export async function planChange(live: LiveObjects, request: ChangeRequest): Promise<PlannedChange> {
  const { target, release } = request;
  const previous = request.previous.map(withoutSchema);
  await Promise.all([live.listKinds(previous), live.include(release.objects)]);
  const wanted = indexOf(release.objects);
  const installed = live.all.filter((object) => belongsTo(object, target.name) || wanted.has(keyOf(object)));
  const assessments = await assess(live.kube, { ...target, objects: release.objects, previous }, live.index);
  return plannedChangeOf(request, installed, assessments, live);
}

/** A change to what an earlier hop will have installed. */
export function planLaterChange(live: LiveObjects, request: ChangeRequest): PlannedChange {
  return plannedChangeOf(request, request.previous, assessAgainst(request.previous, request.release.objects), live);
}

function plannedChangeOf(
  { target, from, release, previous }: ChangeRequest,
  before: KubeObject[],
  assessments: Assessment[],
  live: LiveObjects,
): PlannedChange {
  const { name, namespace, version } = target;
  const { objects, source, settings } = release;
  const usersKinds = live.all.filter(isCrd).filter((crd) => name === CERT_MANAGER || !belongsTo(crd, CERT_MANAGER));
  const dropped = droppedBy(target, objects, before, usersKinds);
  const changes = assessments.flatMap(({ key, change }) => (change ? [{ key, ...change }] : []));
  const changed = changes.map(({ key }) => key);
  const replaced = changes.filter(({ action }) => action === 'replace').map(({ key }) => key);

  const gone = dropped.filter(({ kind }) => kind === 'Deployment').map(nameOf);
  const written = objects.filter((object) => changed.includes(keyOf(object)));
  const credentials = changedCredentials(before, written);
  // A variable in a shell may be left over from work on another cluster.
  const mayBeStray = release.hasGivenSecrets && !target.operator;
  return {
    installation: { ...target, objects, previous: previous.map(withoutSchema), changed, replaced, dropped },
    shown: {
      name,
      namespace,
      from,
      to: version,
      source,
      ...(target.operator && { operator: nameOf(target.operator) }),
      highlights: [
        ...highlightsOf(before, written),
        ...gone.map((deployment) => `controller goes away: ${deployment}`),
        ...credentials.map((line) => `credential changes: ${line}`),
      ],
      settings,
      objects: [
        ...changes.map(({ key: _, ...change }) => change),
        ...dropped.map((ref) => ({ object: nameOf(ref), action: 'delete' as const })),
      ],
    },
    checks: [
      ...release.checks,
      ...gone.map((object) => {
        const text = say`${{ provider: name }} ${{ version }} no longer has ${{ object }}.`;
        return warning('removed-controllers/deployment', text, 'See its release notes for what replaces it.');
      }),
      ...credentials.map((secret) => {
        const text = say`This run changes a credential: ${{ secret }}.`;
        const remedy = advice`To keep it, unset the variable that renders into it. To replace it, use ${option('waive', ['credentials'])}.`;
        return mayBeStray ? failure('credentials/from-variable', text, remedy) : warning('credentials/changed', text);
      }),
    ],
    assessments,
  };
}

function changedCredentials(before: KubeObject[], after: Secret[]): string[] {
  const old = indexOf(before);
  return after.flatMap((secret) => {
    const was = (secret.kind === 'Secret' && findIn(old, secret)?.data) || {};
    const keys = Object.keys(secret.data ?? {}).filter(
      (key) => Object.hasOwn(was, key) && was[key] !== secret.data?.[key],
    );
    return keys.length > 0 ? [`${nameOf(secret)} (${listed(keys)})`] : [];
  });
}
