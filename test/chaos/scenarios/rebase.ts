import type { Lab } from '../../../lab/lab.js';
import { wipe } from '../../../lab/wipe.js';
import { type Workload, Workloads } from '../../../lab/workload/index.js';
import { createClass } from '../../../lab/workload/topology.js';
import { NODE } from '../../../src/kube/types.js';
import type { Scenario } from '../scenario.js';
import workload from './workload.js';

const running = new WeakMap<Lab, { workloads: Workloads; web: Workload }>();

export async function resetWithClass(lab: Lab, versions?: string[]): Promise<Workload> {
  running.get(lab)?.workloads.stop();
  await wipe(lab);
  for (const { metadata } of await lab.kube.list(NODE)) await lab.kube.delete({ ...NODE, name: metadata.name });
  const workloads = await new Workloads(lab, 'v1beta2').installCrds();
  const web = await workloads.create({ namespace: 'team-a', topology: true, versions });
  running.set(lab, { workloads, web });
  return web;
}

/** A patch release with a class of its own. However it is disturbed, each machine must be replaced exactly once. */
export default {
  ...workload,
  setUp: (lab) => ({ stop: () => running.get(lab)?.workloads.stop() }),
  async prepare({ lab }) {
    const web = await resetWithClass(lab);
    await createClass(web, 'next', { variable: false, machine: { customImage: 'node:v1.31.9' } });
  },
  input: {
    namespace: 'team-a',
    name: 'web',
    version: 'v1.31.9',
    class: 'next',
    set: [{ path: 'nodeImage', value: null }],
  },
  mustWrite: [/^PATCH .*clusters\/web #2/],
  stable: (text) => workload.stable(text.replace(/\bweb-workers-\d{3}\b/g, 'web-workers-N')),
  async state(lab) {
    const { web } = running.get(lab);
    return { fleet: await web.fleet(), made: web.made };
  },
} satisfies Scenario;
