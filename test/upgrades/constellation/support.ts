import { join } from 'node:path';
import { writeCatalogue } from '../../../lab/constellation/charts.js';
import { NODE_VERSION } from '../../../lab/constellation/operator.js';
import { CONFIG_MAP } from '../../../src/kube/types.js';
import { readHistories } from '../../../src/upgrades/constellation/helm/history.js';

/** What the nodes run where a test upgrades Kubernetes to the lab's own version. */
export const OLD_KUBERNETES = 'v1.33.5';

export const configMapRef = (name) => ({ ...CONFIG_MAP, namespace: 'kube-system', name });
export const JOIN_CONFIG = configMapRef('join-config');

let catalogues = 0;

/** What tests ask of a lab that is a Constellation cluster. */
export function inspector(lab) {
  return {
    joinConfig: () => lab.kube.get(JOIN_CONFIG),
    spec: async () => (await lab.kube.get(NODE_VERSION)).spec,
    setSpec: (spec) => lab.kube.patch(NODE_VERSION, 'merge', { spec }),
    setJoinData: (data) => lab.kube.patch(JOIN_CONFIG, 'merge', { data }),
    /** Oldest first. */
    statuses: async (name) =>
      (await readHistories(lab.kube))
        .get(name)
        .revisions.map(({ status }) => status)
        .reverse(),
    catalogue: async (services, kubernetes = []) =>
      writeCatalogue(join(lab.dir, `catalogue-${catalogues++}`), {
        kubernetes: [await lab.kube.serverVersion(), ...kubernetes],
        services,
      }),
  };
}
