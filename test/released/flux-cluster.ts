import { Applier } from '../../lab/git/applier.js';
import { asFile } from '../run/delivery/support.js';

const KINDS = ['Cluster', 'KubeadmControlPlane', 'DockerMachineTemplate', 'MachineDeployment'];

/** Hands a workload cluster's objects to the stand-in for Flux, which applies them from the repository. */
export async function underFlux(web, repository) {
  const objects = (await Promise.all(KINDS.map((kind) => web.list(kind)))).flat();
  for (const { metadata } of objects) metadata.labels = { ...metadata.labels, kept: 'in-git' };
  await repository.commit({ 'prod/web.yaml': asFile(objects) }, 'Add the cluster');
  const flux = await new Applier(web.kube, repository, { path: 'prod', namespace: web.namespace }).start();
  await web.settle();
  return flux;
}
