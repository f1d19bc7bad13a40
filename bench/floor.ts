/** The least that any tool must do to stop the providers and start the next release. It plans and checks nothing. */

import type { RealLab } from '../lab/real/lab.js';
import { runnableState, type Upgrade } from '../lab/real/releases.js';
import { waitFor } from '../lab/wait.js';
import { concurrently } from '../src/kube/concurrently.js';
import { conditionOf, type KubeObject, refOf } from '../src/kube/objects.js';
import { LEASE } from '../src/kube/types.js';
import { isDeployment } from '../src/kube/workloads.js';
import { retryOnConflict } from '../src/kube/writer.js';
import { CERT_MANAGER } from '../src/releases/labels.js';
import { belongsTo } from '../src/upgrades/providers/install/installation.js';
import { isUnchanged, nextObject, normalised } from '../src/upgrades/providers/install/next-object.js';

const WRITTEN = /^(CustomResourceDefinition|(Cluster)?Role(Binding)?|Deployment|.*WebhookConfiguration)$/;
const BRISKLY = { intervalMs: 10, timeoutMs: 120_000 };

/** Makes every request's body, and gives the work that is left. */
export async function leastUpgrade({ kube, world }: RealLab, { to }: Upgrade): Promise<() => Promise<void>> {
  const wanted = runnableState(`upgraded-${to}`).filter(({ kind }) => WRITTEN.test(kind));
  const writes = await concurrently(wanted.map(normalised), async (object) => {
    const live = await kube.get(refOf(object));
    const next = nextObject(object, live);
    const replace = async (attempt: number) =>
      kube.replace(attempt === 1 ? next : nextObject(object, await kube.get(refOf(object))), { metadataOnly: true });
    const send = () => (live ? retryOnConflict(replace) : kube.create(next));
    return live && isUnchanged(next, live) ? [] : [{ object, send }];
  });
  const sendAll = (some: (typeof writes)[number]) => Promise.all(some.map(({ send }) => send()));
  const podsBeside = ({ metadata }: KubeObject) =>
    world.pods.list().filter((pod) => pod.metadata.namespace === metadata.namespace);
  const isReady = (pod: KubeObject) => conditionOf(pod, 'Ready')?.status === 'True';

  async function install(own: (typeof writes)[number], beforehand?: (controller: KubeObject) => Promise<unknown>) {
    const controllers = own.filter(({ object }) => isDeployment(object));
    const pods = () => [...new Set(controllers.flatMap(({ object }) => podsBeside(object)))];
    const old = new Set(pods().map(({ metadata }) => metadata.uid));
    await Promise.all(controllers.map(({ object }) => beforehand?.(object)));
    await sendAll(own.filter((each) => !controllers.includes(each)));
    await sendAll(controllers);
    const isUp = () => pods().filter((pod) => !old.has(pod.metadata.uid) && isReady(pod)).length >= controllers.length;
    await waitFor('the new pods', isUp, BRISKLY);
  }

  async function stop(controller: KubeObject): Promise<void> {
    await kube.patch(refOf(controller), 'merge', { spec: { replicas: 0 } });
    await waitFor('the old pods to end', () => podsBeside(controller).length === 0, BRISKLY);
    for (const lease of await kube.list(LEASE, { namespace: controller.metadata.namespace }))
      await kube.patch(refOf(lease), 'merge', { spec: { holderIdentity: '', leaseDurationSeconds: 1 } });
  }

  const ofCertManager = writes.flat().filter(({ object }) => belongsTo(object, CERT_MANAGER));
  const ofProviders = writes.flat().filter((each) => !ofCertManager.includes(each));
  return () => install(ofCertManager).then(() => install(ofProviders, stop));
}
