import { Redactor } from '../../src/api/redactor.js';
import { contextFromSecret } from '../../src/config/kubeconfig-secret.js';
import { openContext } from '../../src/kube/kubeconfig/kubeconfig.js';
import type { KubeObject } from '../../src/kube/objects.js';
import { send } from '../../src/kube/transport.js';
import { settleAll } from '../reconciler.js';
import { textOf } from '../workload/flavour.js';
import type { RealLab } from './lab.js';
import { capiType } from './workload.js';

/** Before v1.14 an in-memory Node has no kubelet version. This stands in for the kubelet, and reports its Machine's. */
export function reportKubeletVersions({ world, kube }: RealLab): void {
  const machines = world.watch(capiType('Machine'));
  const report = async (machine: KubeObject) => {
    const node = textOf(machine, 'status', 'nodeRef', 'name');
    const { namespace = '', deletionTimestamp } = machine.metadata;
    if (!node || deletionTimestamp || textOf(machine, 'status', 'nodeInfo', 'kubeletVersion')) return;
    const cluster = textOf(machine, 'spec', 'clusterName');
    const context = await contextFromSecret(kube, { namespace, name: `${cluster}-kubeconfig` }, undefined, cluster);
    const access = await openContext(context, { redactor: new Redactor(), env: {} });
    await send(access, {
      method: 'PATCH',
      path: ['api', 'v1', 'nodes', node],
      body: { status: { nodeInfo: { kubeletVersion: textOf(machine, 'spec', 'version') } } },
      contentType: 'application/merge-patch+json',
      subject: `Node ${node}`,
    }).finally(() => access.close());
  };
  world.reconcile([machines], () => settleAll(machines.list().map(report)));
}
