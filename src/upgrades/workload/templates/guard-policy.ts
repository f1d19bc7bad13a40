import type { KubeObject, KubeType } from '../../../kube/objects.js';
import { MANAGED_BY_PAWL } from '../../../run/home.js';
import { TOPOLOGY } from '../cluster/contract.js';
import { ALLOW_EDIT } from './clone.js';

export const GUARD_NAME = 'pawl-immutable-templates';

const API_VERSION = 'admissionregistration.k8s.io/v1';
export const POLICY: KubeType = { apiVersion: API_VERSION, kind: 'ValidatingAdmissionPolicy' };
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

/** The policy and its binding, with every default written out, so that they compare equal to what is stored. */
export function guardObjects(mode: 'deny' | 'warn', groups: string[]): [policy: KubeObject, binding: KubeObject] {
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
