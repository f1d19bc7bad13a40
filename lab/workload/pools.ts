/** Stands in for the MachinePool controller and a provider's pool, whose instances have no Machines. */
import { dig } from '../../src/kube/objects.js';
import { NODE } from '../../src/kube/types.js';
import { eksKubelet } from './distributions.js';
import { kubeletOf, nodeInfoOf, textOf } from './flavour.js';
import { isPaused, type Site } from './site.js';

interface Instance {
  name: string;
  version: string;
  image: string | undefined;
}

export class Pools {
  private readonly instances = new Map<string, Instance[]>();

  constructor(private readonly site: Site) {}

  /** Replaces one instance a pass. */
  async advance(name: string): Promise<void> {
    const { site } = this;
    const provider = await site.get(`${site.flavour.provider}MachinePool`, name);
    // Second, so that the version is never older than the lifting of a pause.
    const pool = await site.get('MachinePool', name);
    if (!pool) return;
    const desired = Number(dig(pool, 'spec', 'replicas'));
    const asked = textOf(pool, 'spec', 'template', 'spec', 'version');
    const wanted = {
      version: site.flavour.provider === 'AWSManaged' ? eksKubelet(asked) : asked,
      image: site.flavour.imageIn(provider?.spec),
    };
    let instances = this.instances.get(name) ?? [];
    const old = instances.find(({ version, image }) => version !== wanted.version || image !== wanted.image);
    if (provider && !isPaused(provider) && !site.faults.stale.includes(name) && (old || instances.length < desired)) {
      instances = [
        ...instances.filter((each) => each !== old),
        await this.launch(name, wanted, site.flavour.provider === 'AzureManaged' ? old : undefined),
      ];
      this.instances.set(name, instances);
    }
    const providerIDList = instances.map((each) => `lab:///${each.name}`).sort();
    if (String(dig(pool, 'spec', 'providerIDList') ?? '') !== String(providerIDList)) {
      await site.patch('MachinePool', name, { spec: { providerIDList } });
    }
    const kubelets = instances.map(({ image, version }) => kubeletOf(image, version));
    const versions = [...new Set(kubelets)]
      .sort()
      .map((version) => ({ version, replicas: kubelets.filter((each) => each === version).length }));
    await site.report(pool, {
      observedGeneration: pool.metadata.generation,
      // Copied from the spec, as the real ones are.
      replicas: desired,
      readyReplicas: desired,
      ...(instances.length > 0 && { nodeRefs: instances.map((each) => ({ name: each.name })) }),
      ...(site.flavour.isNew && { upToDateReplicas: desired, ...(versions.length > 0 && { versions }) }),
    });
  }

  /** The lab is its own workload cluster, so that is where the Nodes are. AKS gives an old instance a new image. */
  private async launch(
    pool: string,
    { version, image }: Omit<Instance, 'name'>,
    reimaged?: Instance,
  ): Promise<Instance> {
    const { site } = this;
    const name = reimaged?.name ?? site.nextName(`${site.namespace}-${pool}`);
    if (reimaged) await site.kube.delete({ ...NODE, name });
    await site.kube.create({
      ...NODE,
      metadata: { name },
      status: { nodeInfo: nodeInfoOf(kubeletOf(image, version)) },
    });
    site.made.push(`${pool} ${version} ${image ?? ''}`.trim());
    return { name, version, image };
  }
}
