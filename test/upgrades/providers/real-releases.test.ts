import { describe, expect, test } from 'vitest';
import { sharedDir } from '../../../lab/golden.js';
import { ON_REAL_MANIFESTS, together, useRecordedState } from './real.js';

const real = useRecordedState();

describe.skipIf(!sharedDir)(ON_REAL_MANIFESTS, () => {
  test("v1.10.10 to v1.11.11 ends in clusterctl's state, with the AWS credentials not given again", async () => {
    await real.startFrom('init-v1.10.10', { certManagerVersion: 'v1.19.1', variables: {} });
    const input = { providers: { ...together('v1.11.11'), 'infrastructure-aws': 'v2.9.3' }, hold: '0s' };
    const mark = real.lab.audit.mark();
    const result = await real.harness.run('upgradeProviders', input);
    expect(result).toMatchObject({ outcome: 'done' });
    const requests = await real.lab.audit.since(mark);
    const about = (name) => requests.filter((each) => each.name === name);
    // Neither changes. The Deployment is tried as it will be, as it is, scaled down, and for a rollback.
    expect([...about('capi-system'), ...about('capi-webhook-service')]).toEqual([]);
    expect(about('capi-controller-manager').filter(({ dryRun }) => dryRun)).toHaveLength(4);
    expect(requests.filter(({ resource, verb }) => resource === 'providers' && verb === 'get')).toEqual([]);
    expect(Buffer.byteLength(JSON.stringify(result))).toBeLessThan(256 * 1024);
    expect(await real.differencesFrom('upgraded-v1.11.11')).toEqual([]);
    await real.expectSecondRunToWriteNothing(input);
  });
});
