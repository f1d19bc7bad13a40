/** `pawl cluster guard`: installs or removes the admission policy, and sees that it has taken effect. */
import { setTimeout as sleep } from 'node:timers/promises';
import { cause, Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { UnknownKindError } from '../../../kube/errors.js';
import { groupOf, type KubeObject, type KubeType, nameOf, refOf } from '../../../kube/objects.js';
import { MANAGED_BY_PAWL } from '../../../run/home.js';
import { unguarded } from '../../../run/lock/table.js';
import type { PlanContext } from '../../../run/operation.js';
import { TOPOLOGY } from '../cluster/contract.js';
import { mismatches, same } from '../cluster/edits.js';
import { Kinds, type ProviderKind } from '../cluster/kinds.js';
import type { GuardResult, GuardTemplatesInput } from '../input.js';
import { ALLOW_EDIT } from './clone.js';
import { GUARD_NAME, probe, sampleOf } from './probe.js';

/** An API server picks a policy up within a second or two. */
const TAKES_EFFECT_MS = 30_000;
const REFUSED_MS = 5_000;

const API_VERSION = 'admissionregistration.k8s.io/v1';
const POLICY: KubeType = { apiVersion: API_VERSION, kind: 'ValidatingAdmissionPolicy' };
export const BINDING: KubeType = { apiVersion: API_VERSION, kind: 'ValidatingAdmissionPolicyBinding' };

/** Covered even with no provider installed, so that one added later is guarded from its first day. */
const STANDARD_GROUPS = [
  'bootstrap.cluster.x-k8s.io',
  'infrastructure.cluster.x-k8s.io',
  'vmware.infrastructure.cluster.x-k8s.io',
];

const specOf = (object: string) =>
  `has(${object}.spec) && has(${object}.spec.template) && has(${object}.spec.template.spec) ? ${object}.spec.template.spec : dyn({})`;
const annotated = (key: string) => `has(object.metadata.annotations) && '${key}' in object.metadata.annotations`;

export async function guardTemplates(context: PlanContext, input: GuardTemplatesInput): Promise<GuardResult> {
  const { kube, uid } = context;
  const mode = input.remove ? 'removed' : (input.mode ?? 'deny');
  if (mode !== 'removed') await assertHasPolicies(kube);
  // The guard can be removed after Cluster API itself was.
  const kinds = await (mode === 'removed' ? Kinds.ifInstalled : Kinds.open)(kube);
  const types = (await kinds?.templates()) ?? [];
  const groups = types.map(({ apiVersion }) => groupOf(apiVersion));
  const wanted = mode === 'removed' ? [] : guardObjects(mode, groups);
  const found = await Promise.all([BINDING, POLICY].map((type) => kube.get({ ...type, name: GUARD_NAME })));
  const live = found.filter((object) => object !== undefined);
  assertOurs(live);

  const missing = wanted.filter(
    ({ kind, spec }) => !live.some((object) => object.kind === kind && same(object.spec, spec)),
  );
  const surplus = mode === 'removed' ? live : [];
  const result = { cluster: input.cluster, uid, mode, changed: missing.length + surplus.length > 0 } as const;
  if (input.planOnly) return { ...result, verified: false, objects: wanted };

  // The guard is no upgrade and holds no lock; each write names the object that it saw.
  const writer = unguarded(kube);
  for (const object of missing)
    await writer.upsert(refOf(object), (old) => ({ ...(old ?? object), spec: object.spec }));
  for (const object of surplus) await writer.delete(object);
  return { ...result, verified: await awaitEffect(context, types, mode === 'deny') };
}

async function assertHasPolicies(kube: KubeClient): Promise<void> {
  await kube.resourceOf(POLICY).catch(async (error: unknown) => {
    if (!(error instanceof UnknownKindError)) throw error;
    throw refusal(
      'kubernetes-version/no-admission-policy',
      say`The guard is a ${POLICY.kind}, which Kubernetes ${{ version: await kube.serverVersion() }} does not serve.`,
      advice`Upgrade the management cluster to Kubernetes 1.30 or later. Until then, schedule ${command`pawl cluster check`}.`,
    );
  });
}

function assertOurs(objects: KubeObject[]): void {
  const foreign = objects.filter(({ metadata }) => mismatches(MANAGED_BY_PAWL, metadata.labels).length > 0);
  if (foreign.length === 0) return;
  const remedy = 'Change it with the tool that made it, or delete it first.';
  const notOurs = (object: string) => cause('guard/not-ours', say`${{ object }} was not made by pawl.`, remedy);
  throw new Refusal(foreign.map(nameOf).map(notOurs));
}

/** False where there is no template to try it on. */
async function awaitEffect(
  { kube, signal, progress }: PlanContext,
  types: ProviderKind[],
  denies: boolean,
): Promise<boolean> {
  const deadline = Date.now() + TAKES_EFFECT_MS;
  progress('Waiting for the API server to load the policy');
  for (const type of types) {
    const sample = sampleOf(type, (await kube.page(type, { limit: 20 })).items);
    while (sample) {
      const { edits } = await probe(kube, type, sample);
      if (edits === 'unknown') break;
      if ((edits === 'guarded') === denies) return true;
      // The CRD's own rules refuse an edit before any policy is asked, so try another kind.
      if (edits === 'refused' && Date.now() > deadline - TAKES_EFFECT_MS + REFUSED_MS) break;
      if (Date.now() > deadline) throw new Error(`The API server has not loaded ${GUARD_NAME} yet.`);
      await sleep(200, undefined, { signal });
    }
  }
  return false;
}

/** The policy and its binding, with every default written out, so that they compare equal to what is stored. */
function guardObjects(mode: 'deny' | 'warn', groups: string[]): [policy: KubeObject, binding: KubeObject] {
  const metadata = { name: GUARD_NAME, labels: MANAGED_BY_PAWL };
  const apiGroups = [...new Set([...STANDARD_GROUPS, ...groups])].sort();
  const policy = {
    failurePolicy: 'Fail',
    matchConstraints: {
      matchPolicy: 'Equivalent',
      namespaceSelector: {},
      objectSelector: {},
      // `resources` has no suffix wildcard, so the kinds are picked out by a condition.
      resourceRules: [{ apiGroups, apiVersions: ['*'], operations: ['UPDATE'], resources: ['*'], scope: 'Namespaced' }],
    },
    matchConditions: [
      {
        name: 'machine-or-bootstrap-template',
        expression:
          "request.kind.kind.endsWith('MachineTemplate') || (request.kind.group.startsWith('bootstrap.') && request.kind.kind.endsWith('Template'))",
      },
    ],
    variables: [
      { name: 'before', expression: specOf('oldObject') },
      { name: 'after', expression: specOf('object') },
      // The topology controller finds out whether to rotate a template by a dry run of the edit.
      {
        name: 'topologyDryRun',
        expression: `has(request.dryRun) && request.dryRun && ${annotated(`${TOPOLOGY}/dry-run`)}`,
      },
      { name: 'emergency', expression: annotated(ALLOW_EDIT) },
    ],
    validations: [
      {
        expression: 'variables.before == variables.after || variables.topologyDryRun || variables.emergency',
        reason: 'Forbidden',
        message: `spec.template.spec is immutable: an edit in place replaces no machine. Use a new template, as "pawl cluster upgrade" does. In an emergency, add the annotation ${ALLOW_EDIT}.`,
      },
    ],
  };
  const binding = { policyName: GUARD_NAME, validationActions: mode === 'deny' ? ['Deny'] : ['Warn', 'Audit'] };
  return [
    { ...POLICY, metadata, spec: policy },
    { ...BINDING, metadata, spec: binding },
  ];
}
