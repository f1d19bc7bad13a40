import { expect, it } from 'vitest';
import { gitOpsOwnerOf } from '../../../src/run/delivery/owners.js';

const CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'clusters.x.io' },
};

/** A client that knows one Application. */
function clusterWith(destination) {
  const application = {
    metadata: { name: 'capi', namespace: 'argocd' },
    spec: { destination, syncPolicy: { automated: {} } },
    status: { resources: [{ kind: CRD.kind, name: CRD.metadata.name }] },
  };
  const spec = {
    group: 'argoproj.io',
    names: { kind: 'Application' },
    versions: [{ name: 'v1alpha1', served: true, storage: true }],
  };
  return { get: async () => ({ spec }), list: async () => [application] };
}

const ACTIVE = { tool: 'Argo CD', owner: 'Application capi', suspended: false };

it("reads Argo CD's own instance label", async () => {
  const labelled = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { labels: { 'argocd.argoproj.io/instance': 'capi' } },
  };
  expect(await gitOpsOwnerOf(clusterWith({}), labelled)).toEqual(ACTIVE);
});

it('finds an unmarked CRD in the status of an Application for this cluster, and not in one for another', async () => {
  expect(await gitOpsOwnerOf(clusterWith({ server: 'https://kubernetes.default.svc' }), CRD)).toEqual(ACTIVE);
  expect(await gitOpsOwnerOf(clusterWith({ name: 'edge' }), CRD)).toBeUndefined();
});
