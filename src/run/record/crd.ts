import type { Audit, RecordedControl } from '../../api/history.js';
import type { KubeClient } from '../../kube/client.js';
import { awaitEstablished } from '../../kube/crds.js';
import { type JsonObject, type KubeObject, type KubeType, refOf } from '../../kube/objects.js';
import { CRD } from '../../kube/types.js';
import type { Writer } from '../../kube/writer.js';
import { digestOf } from '../../releases/digest.js';
import { MANAGED_BY_PAWL } from '../home.js';

export const UPGRADE: KubeType = { apiVersion: 'pawl.dev/v1alpha1', kind: 'Upgrade' };

/** Where 0.2.0 kept a record's audit. It is written only while the installed CRD has no `status.audit`. */
export const AUDIT_ANNOTATION = 'pawl.dev/audit';

/** Raise it with each change of the schema. A CRD without the annotation is revision 1. */
const REVISION = 2;
const REVISION_ANNOTATION = 'pawl.dev/schema-revision';

const PRESERVE = 'x-kubernetes-preserve-unknown-fields';

type SpecText = 'type' | 'cluster' | 'scope' | 'requestedBy' | 'requestedAt' | 'approvedBy' | 'reason' | 'planDigest';

/** As `migratedRecord` gives it. Anyone may have edited it, so no field is certain. */
export interface UpgradeRecord extends KubeObject {
  spec: Partial<Record<SpecText, string> & { request: object; summary: string[]; waivers: string[]; resumes: number }>;
  status: { step?: string; workflowId?: string; audit?: Audit };
  /** The whole audit, wherever it is stored. */
  audit: Audit;
  /** The options with which the input may have been signed. */
  possibleOptions: JsonObject[];
}

/** Finds the records of one workload cluster among those of thousands. */
export function scopeLabelOf(scope: string): [key: string, value: string] {
  return ['pawl.dev/scope', digestOf(scope).slice(0, 16)];
}

export function isOfWholeFleet({ spec }: UpgradeRecord): boolean {
  return spec.type === 'upgradeFleet';
}

export function isSameControl(a: Pick<RecordedControl, 'control' | 'at'>, b: typeof a): boolean {
  return a.control === b.control && a.at === b.at;
}

const text = (description: string) => ({ type: 'string', description });
const texts = (description: string) => ({ type: 'array', items: { type: 'string' }, description });
const fields = (properties?: object, extra = {}) => ({ type: 'object', properties, ...extra });
const anything = (description: string) => fields(undefined, { description, [PRESERVE]: true });
const list = (description: string, item: object) => ({ type: 'array', description, items: fields(item) });
const column = (name: string, jsonPath: string, extra = {}) => ({ name, type: 'string', jsonPath, ...extra });
const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;

const spec = fields({
  type: text('The workflow type.'),
  cluster: text('The name by which the request knew this cluster.'),
  scope: text('What the run locks.'),
  request: anything('What was asked for.'),
  requestedBy: text('Who asked, by their own account.'),
  requestedAt: text('When they asked.'),
  approvedBy: text('Who approved the plan, by their own account.'),
  reason: text('Why they asked.'),
  planDigest: text('The digest of the saved plan.'),
  summary: texts('What the plan changes.'),
  waivers: texts('Failed checks that were waived.'),
  resumes: { type: 'integer', description: 'How often someone has acted on the run while it was blocked.' },
});

const person = {
  name: text('Who it was.'),
  verified: { type: 'boolean', description: 'Whether it was signed. `pawl history` checks the statement again.' },
  subject: text("The identity provider's id for this person."),
  email: text('Their address, if the identity provider has verified it.'),
  groups: texts("The person's groups."),
  at: text('When it happened.'),
  statement: text('What the console signed.'),
};

const audit = {
  requester: fields(person),
  approvals: list('Who approved the plan.', { ...person, wave: text('The wave that they approved.') }),
  controls: list('Each control that the run accepted.', {
    ...person,
    control: text('Such as pause or abort.'),
    refused: text('Why it was not carried out.'),
    clusters: text("Those that a fleet's skip left out."),
  }),
  gates: list("Each gate's verdict.", {
    ...Object.fromEntries(['gate', 'point', 'version', 'wave', 'at', 'cause'].map((key) => [key, { type: 'string' }])),
    passed: { type: 'boolean' },
  }),
  options: anything('The rest of the input that the requester signed.'),
  part: texts("The plans that a wave's approvers signed for."),
  fleet: text('The fleet run that started this run.'),
  endedAt: text('When the run ended.'),
};

const status = fields({
  phase: text('The phase of the run.'),
  step: text('The step that it is at.'),
  workflowId: text('The Temporal workflow that drives it.'),
  controllersDown: { type: 'boolean' },
  audit: fields(audit, { description: 'The people behind the run, and the verdicts of its gates.' }),
  conditions: {
    type: 'array',
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
    items: {
      type: 'object',
      required: ['type', 'status'],
      properties: {
        type: { type: 'string' },
        status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
        reason: { type: 'string' },
        message: { type: 'string' },
        observedGeneration: { type: 'integer', format: 'int64' },
        lastTransitionTime: { type: 'string', format: 'date-time' },
      },
    },
  },
});

const UPGRADE_CRD: KubeObject = {
  ...CRD,
  metadata: {
    name: 'upgrades.pawl.dev',
    labels: MANAGED_BY_PAWL,
    annotations: { [REVISION_ANNOTATION]: String(REVISION) },
  },
  spec: {
    group: 'pawl.dev',
    scope: 'Cluster',
    names: { kind: 'Upgrade', plural: 'upgrades', singular: 'upgrade' },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns: [
          column('Type', '.spec.type'),
          column('Namespace', '.spec.request.namespace'),
          column('Workload', '.spec.request.name'),
          column('Ready', ready('status')),
          column('Reason', ready('reason')),
          column('Step', '.status.step'),
          column('By', '.spec.requestedBy'),
          column('Message', ready('message'), { priority: 1 }),
          column('Age', '.metadata.creationTimestamp', { type: 'date' }),
        ],
        schema: {
          openAPIV3Schema: {
            type: 'object',
            description: 'A view of one pawl run. Editing or deleting it has no effect on the run.',
            properties: { spec, status },
          },
        },
      },
    ],
  },
};

/** Creates the CRD or updates an older one, and says whether it did. */
export async function installCrd(kube: KubeClient, writer: Writer): Promise<boolean> {
  let found: KubeObject | undefined;
  const crd = await writer.upsert(refOf(UPGRADE_CRD), (live) => {
    found = live;
    if (!live) return UPGRADE_CRD;
    if (Number(live.metadata.annotations?.[REVISION_ANNOTATION] ?? 1) >= REVISION) return undefined;
    const annotations = { ...live.metadata.annotations, ...UPGRADE_CRD.metadata.annotations };
    return { ...live, metadata: { ...live.metadata, annotations }, spec: UPGRADE_CRD.spec };
  });
  await awaitEstablished(kube, crd ? [crd] : []);
  return crd?.metadata.resourceVersion !== found?.metadata.resourceVersion;
}
