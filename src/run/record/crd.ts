import type { KubeObject, KubeType } from '../../kube/objects.js';
import { CRD } from '../../kube/types.js';
import { MANAGED_BY_PAWL } from '../home.js';

export const UPGRADE: KubeType = { apiVersion: 'pawl.dev/v1alpha1', kind: 'Upgrade' };

const text = (description: string) => ({ type: 'string', description });
const texts = (description: string) => ({ type: 'array', items: { type: 'string' }, description });
const column = (name: string, jsonPath: string, extra = {}) => ({ name, type: 'string', jsonPath, ...extra });
const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;

const spec = {
  type: 'object',
  properties: {
    type: text('The workflow type.'),
    cluster: text('The name by which the request knew this cluster.'),
    scope: text('What the run claims.'),
    request: { type: 'object', description: 'What was asked for.', 'x-kubernetes-preserve-unknown-fields': true },
    requestedBy: text('Who asked, by their own account.'),
    requestedAt: text('When they asked.'),
    approvedBy: text('Who approved the plan, by their own account.'),
    reason: text('Why they asked.'),
    planDigest: text('The digest of the pinned plan.'),
    summary: texts('What the plan changes.'),
    waivers: texts('Failed checks that were waived.'),
    resumes: { type: 'integer', description: 'How often someone has acted on the run while it was blocked.' },
  },
};

const status = {
  type: 'object',
  properties: {
    phase: text('Where the run stands.'),
    step: text('The step that it is at.'),
    workflowId: text('The Temporal workflow that drives it.'),
    controllersDown: { type: 'boolean' },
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
  },
};

export const UPGRADE_CRD: KubeObject = {
  ...CRD,
  metadata: { name: 'upgrades.pawl.dev', labels: MANAGED_BY_PAWL },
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
