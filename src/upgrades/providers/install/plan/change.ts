import { isDeepStrictEqual } from 'node:util';
import { listed, say } from '../../../../api/reasons.js';
import { advice, option } from '../../../../api/remedies.js';
import type { Check } from '../../../../api/run.js';
import type { KubeClient } from '../../../../kube/client.js';
import { satisfies } from '../../../../kube/compare.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { isCrd } from '../../../../kube/crds.js';
import { findIn, indexOf, type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import type { Secret } from '../../../../kube/types.js';
import { type Deployment, isDeployment } from '../../../../kube/workloads.js';
import { CERT_MANAGER } from '../../../../releases/labels.js';
import { failure, warning } from '../../../../run/checks.js';
import { DRY_RUN, type DryRunResult, dryRunUpdate, tryDryRun } from '../../dry-run/result.js';
import type { ComponentChange, ObjectChange } from '../../input.js';
import { belongsTo, type Installation, withoutSchema } from '../installation.js';
import type { LiveObjects } from '../live.js';
import { desiredStateOf, isUnchanged, mustBeReplaced, nextObject, withPlainDefaults } from '../next-object.js';
import { droppedBy } from '../prune.js';
import type { ConfiguredRelease } from '../settings/render.js';
import { describeFields, highlightsOf } from './describe.js';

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
  const { target, release, previous } = request;
  await Promise.all([live.listKinds(previous), live.include(release.objects)]);
  const wanted = indexOf(release.objects);
  const installed = live.all.filter((object) => belongsTo(object, target.name) || wanted.has(keyOf(object)));
  return plannedChangeOf(request, installed, await assess(live, request), live);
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

/** What would happen to one wanted object. */
interface Assessment extends Pick<DryRunResult, 'refusal' | 'deferred' | 'webhook'> {
  key: string;
  change?: ObjectChange;
  /** For a Deployment: as it will be stored. */
  admitted?: Deployment;
}

/** By the release's object. */
export function controllersAdmittedIn(changes: PlannedChange[]): Map<KubeObject, Deployment> {
  const pairs = changes.flatMap(({ installation, assessments }) => {
    const objects = indexOf(installation.objects);
    return assessments.flatMap(({ key, admitted }) =>
      admitted ? [[objects.get(key) as KubeObject, admitted] as const] : [],
    );
  });
  return new Map(pairs);
}

/** Asks the API server what each write would do. Only it knows its defaults, and so whether anything differs. */
function assess({ kube, index: live }: LiveObjects, { target, release, previous: manifest }: ChangeRequest) {
  const previous = indexOf(manifest.map(withoutSchema));
  const assessOne = async (wanted: KubeObject): Promise<Assessment> => {
    const key = keyOf(wanted);
    const current = live.get(key);
    if (current && (current.metadata.deletionTimestamp || mustBeReplaced(wanted, current)))
      return { key, change: changeOf('replace', current, wanted), deferred: 'deleted-first' };
    const next = nextObject(wanted, current, { previous: previous.get(key), plain: target.plain });
    return {
      key,
      ...(current && isUnchanged(withPlainDefaults(next, current), current) ? {} : await tryWrite(kube, next, current)),
    };
  };
  return concurrently(release.objects, assessOne, 8);
}

/** For a later hop, whose starting point does not exist yet. */
function assessAgainst(before: KubeObject[], objects: KubeObject[]): Assessment[] {
  const old = indexOf(before);
  return objects.map((wanted) => {
    const key = keyOf(wanted);
    const current = old.get(key);
    if (isDeepStrictEqual(current, wanted)) return { key };
    const action = !current ? 'create' : mustBeReplaced(wanted, { type: 'Opaque', ...current }) ? 'replace' : 'update';
    return { key, change: changeOf(action, current, wanted), deferred: 'later-hop' };
  });
}

async function tryWrite(kube: KubeClient, next: KubeObject, live?: KubeObject): Promise<Omit<Assessment, 'key'>> {
  const { admitted, refusal, deferred, detail, webhook } = await tryDryRun(() =>
    live ? dryRunUpdate(kube, live, next, false) : kube.create(next, DRY_RUN),
  );
  const isSame =
    live && (admitted ? isDeepStrictEqual(desiredStateOf(admitted), desiredStateOf(live)) : satisfies(live, next));
  const change = isSame ? undefined : changeOf(live ? 'update' : 'create', live, admitted ?? next);
  if (admitted && isDeployment(admitted)) return { change, admitted };
  if (refusal?.includes('status.storedVersions')) return { change, deferred: 'needs-migration' };
  return deferred === 'forbidden' ? { change, refusal: detail } : { change, refusal, deferred, webhook };
}

function changeOf(action: ObjectChange['action'], before: KubeObject | undefined, after: KubeObject): ObjectChange {
  const object = nameOf(after);
  return before
    ? { object, action, fields: describeFields(desiredStateOf(before), desiredStateOf(after)) }
    : { object, action };
}
