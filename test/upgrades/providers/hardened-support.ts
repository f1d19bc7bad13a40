import type { Lab } from '../../../lab/lab.js';
import { webhookConfiguration } from '../../../lab/samples/parts.js';
import { waitFor } from '../../../lab/wait.js';
import { refOf } from '../../../src/kube/objects.js';
import { CONFIG_MAP } from '../../../src/kube/types.js';

const API = 'admissionregistration.k8s.io/v1';
const CANARY = { ...CONFIG_MAP, metadata: { name: 'canary', namespace: 'default' } };

const canaryIsRefused = (lab: Lab, name: string) =>
  lab.kube.create({ ...CANARY, data: { name } }, { dryRun: true }).then(
    () => false,
    () => true,
  );

/** A ValidatingAdmissionPolicy that refuses the requests for which `forbidden` holds. Returns what lifts it. */
export async function forbid(lab: Lab, name: string, resources: string[], forbidden: string) {
  const rule = { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE', 'DELETE'] };
  const canary = `request.name == 'canary' && object.data.name == '${name}'`;
  const applies = `request.name != 'canary' && request.resource.resource in ${JSON.stringify(resources)}`;
  const spec = {
    matchConstraints: { resourceRules: [{ ...rule, resources: [...new Set([...resources, 'configmaps'])] }] },
    validations: [{ expression: `!(${canary}) && !(${applies} && (${forbidden}))`, message: 'not here' }],
  };
  await lab.kube.create({ apiVersion: API, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec });
  const binding = await lab.kube.create({
    apiVersion: API,
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata: { name },
    spec: { policyName: name, validationActions: ['Deny'] },
  });
  await waitFor(`the policy ${name}`, () => canaryIsRefused(lab, name));
  return async () => {
    await lab.kube.delete(refOf(binding));
    await waitFor(`the policy ${name} to be lifted`, async () => !(await canaryIsRefused(lab, name)));
  };
}

export function forbidZeroReplicas(lab: Lab, namespace: string) {
  const atZero = 'object != null && (!has(object.spec.replicas) || object.spec.replicas < 1)';
  return forbid(
    lab,
    'keep-one',
    ['deployments', 'deployments/scale'],
    `request.namespace == '${namespace}' && ${atZero}`,
  );
}

/** A webhook that puts a prefix before each image of a Deployment at every write, served by cert-manager's stand-in. */
export async function prefixImages(lab: Lab, prefix: string, deployment) {
  lab.webhooks.admit = ({ path, object }) => {
    if (path !== '/mirror') return undefined;
    const patch = object.spec.template.spec.containers.map(({ image }, index) => ({
      op: 'replace',
      path: `/spec/template/spec/containers/${index}/image`,
      value: prefix + image,
    }));
    return { patch };
  };
  const annotations = { 'cert-manager.io/inject-ca-from-secret': 'cert-manager/cert-manager-webhook-ca' };
  const configuration = webhookConfiguration(
    'Mutating',
    { name: 'mirror', annotations },
    {
      name: 'mirror.example.com',
      service: { name: 'cert-manager-webhook', namespace: 'cert-manager', path: '/mirror' },
      rule: { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE', 'UPDATE'] },
    },
  );
  await lab.load([configuration], { fieldManager: 'kubectl' });
  await waitFor('the webhook', async () => {
    const tried = await lab.kube.patch(deployment, 'merge', {}, { dryRun: true }).catch(() => undefined);
    return tried?.spec.template.spec.containers[0].image.startsWith(prefix);
  });
  await lab.kube.patch(deployment, 'merge', {}, { fieldManager: 'clusterctl' });
}
