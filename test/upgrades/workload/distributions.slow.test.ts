import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { sharedDir } from '../../../lab/golden.js';
import { distributionCrds, workloadCrds } from '../../../lab/workload/crds.js';
import { crdsOf } from './real-crds.js';
import { refusals, startBench, TO_1_32, waitingOn } from './support.js';

const folder = process.env.PAWL_LAB_CRDS;

/** A provider's release adds the contract's label, which its source tree may lack. */
function providerCrds() {
  const all = readdirSync(folder).map((file) => load(readFileSync(join(folder, file), 'utf8')));
  return distributionCrds().map(({ metadata }) => {
    const real = all.find((each) => each.metadata.name === metadata.name);
    if (!real) throw new Error(`${folder} has no CRD ${metadata.name}.`);
    return { ...real, metadata };
  });
}

describe("on the lab's own CRDs", () => {
  upgradesEach(() => [...workloadCrds('v1beta2'), ...distributionCrds()]);
});

describe.skipIf(!sharedDir || !folder)("on the providers' real CRDs (needs ../shared and PAWL_LAB_CRDS)", () => {
  upgradesEach(() => [...crdsOf('upgraded-v1.14.0'), ...providerCrds()]);
});

function upgradesEach(crds) {
  let bench;
  beforeAll(async () => {
    bench = await startBench('v1beta2', (lab) => lab.load(crds()));
  });
  afterAll(() => bench?.stop());

  const managed = (provider) => bench.cluster({ provider, image: false, deployments: {}, pools: { spot: 2 } });
  const poolVersions = async (web) => (await web.get('MachinePool', 'spot')).status.versions;

  it.concurrent('upgrades a control plane with external etcd, whose health nobody reports', async () => {
    const web = await bench.cluster({ externalEtcd: true });
    expect((await web.upgrade(TO_1_32)).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane v1.32.0 node:v1.32.0', 'workers v1.32.0 node:v1.32.0']);
  });

  it.concurrent('waits for EKS to end its update, and takes the patch that it chose', async () => {
    const web = await managed('AWSManaged');
    web.setFaults({ stale: ['web-control-plane'] });
    await web.settle();
    expect(refusals(await web.upgrade({ version: 'v1.32.3' }))).toEqual(['settled']);
    const run = await web.begin({ version: 'v1.32.3', waive: ['settled'] });
    await run.until(waitingOn(/AWSManagedControlPlane .* is being updated/));
    expect(web.made).toEqual([]);
    web.setFaults({});
    const result = await run.result();
    expect(result).toMatchObject({ outcome: 'done' });
    expect(result.warnings.join()).toMatch(/EKS chooses the patch version itself/);
    expect(await poolVersions(web)).toEqual([{ version: 'v1.32.9-eks-113cf36', replicas: 2 }]);

    expect((await web.upgrade({ version: 'v1.32.4' })).outcome).toBe('done');
    expect(web.made).toHaveLength(2);
  });

  it.concurrent('upgrades AKS, whose instances keep their ids through a new version and a new setting', async () => {
    const web = await managed('AzureManaged');
    const ids = async () => (await web.get('MachinePool', 'spot')).spec.providerIDList;
    const before = await ids();
    const set = [{ target: 'spot', path: 'spec.mode', value: 'System' }];
    expect((await web.upgrade({ version: 'v1.32.3', set })).outcome).toBe('done');
    expect(await poolVersions(web)).toEqual([{ version: 'v1.32.3', replicas: 2 }]);
    expect(await ids()).toEqual(before);
    expect((await web.get('AzureManagedMachinePool', 'spot')).spec.mode).toBe('System');
  });

  it.concurrent('waits through an update in place, and never calls its old kubelet a wrong image', async () => {
    const web = await bench.cluster({ image: false });
    web.setFaults({ inPlace: { workers: 'begun' } });
    const run = await web.begin({ version: 'v1.31.1' });
    await run.until(waitingOn(/workers-\d+ is being updated in place/));
    web.setFaults({ inPlace: { workers: 'ended' } });
    await run.until(waitingOn(/workers-\d+ does not report the kubelet v1.31.1/));
    web.setFaults({ inPlace: { workers: 'reported' } });
    expect((await run.result()).outcome).toBe('done');
    expect(web.made).toEqual(['web-control-plane v1.31.1']);
  });

  it.concurrent('upgrades k0s: controllers with no Node, its suffix, and the version in its bootstrap template', async () => {
    const web = await bench.cluster({ controlPlane: 'k0s', version: 'v1.31.0+k0s.0', image: false });
    web.setFaults({ stale: ['web-control-plane'] });
    const run = await web.begin({ version: 'v1.32.1' });
    await run.until(waitingOn(/web-control-plane-\d+ has not been replaced yet/));
    // No Machine shows it, but the controllers may have the new program already.
    await expect(run.send('rollback')).rejects.toThrow(/cannot be downgraded/);
    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
    expect(await web.fleet()).toEqual(['web-control-plane no-node undefined', 'workers v1.32.1+k0s']);
    expect((await web.get('K0sControlPlane', 'web-control-plane')).spec.version).toBe('v1.32.1+k0s.0');
    const templates = await web.list('K0sWorkerConfigTemplate');
    expect(templates.map(({ spec }) => spec.template.spec.version)).toEqual(['v1.31.0+k0s.0', 'v1.32.1+k0s.0']);
    expect((await web.upgrade({ version: 'v1.32.1' })).outcome).toBe('nothingToDo');
  });
}
