import { expect, test } from 'vitest';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { resetSamples } from '../../../lab/samples/index.js';
import { readLockTable } from '../../../src/run/lock/table.js';
import { CORE, core, matching, useSamples } from '../../support/samples.js';

const samples = useSamples();
const locks = async () => (await readLockTable(samples.lab.kube)).locks;

test('a run that cannot pin its plan is refused only once it has given its lock back', async () => {
  await resetSamples(samples.lab);
  const proxy = await startFaultProxy(samples.lab);
  await samples.serve({}, { kubeconfig: proxy.kubeconfig });
  proxy.intercept = ({ isWrite, path }) =>
    isWrite && path.includes('pawl-system/secrets') ? { fail: 429, retryAfter: 1 } : undefined;
  const result = await samples.upgrade(core('v1.10.1')).finally(() => proxy.stop());
  expect(result).toMatchObject({ outcome: 'refused', message: matching(/injected fault/) });
  expect(await locks()).toEqual([]);
});

test('of two workers, the one that is left finishes the step in which the other is killed', async () => {
  await resetSamples(samples.lab);
  const clusterctlConfig = samples.repository();
  const proxies = await Promise.all([startFaultProxy(samples.lab), startFaultProxy(samples.lab)]);
  const workers = await Promise.all(
    proxies.map(({ kubeconfig }) => samples.harness.spawnWorker({ kubeconfig, clusterctlConfig })),
  );
  let killed;
  for (const [index, proxy] of proxies.entries()) {
    proxy.intercept = ({ isWrite, path }) => {
      if (killed !== undefined || !isWrite || !path.includes('/deployments/')) return undefined;
      killed = index;
      return { after: () => workers[index].stop() };
    };
  }
  const result = await samples.upgrade(core('v1.10.1', { timeouts: { heartbeat: '2s' } }));
  await Promise.all(proxies.map((proxy) => proxy.stop()));
  expect([result.outcome, await samples.running(CORE), await locks()]).toEqual(['done', 'v1.10.1', []]);
  expect(proxies[1 - killed].requests.some(({ isWrite, path }) => isWrite && path.includes('/deployments/'))).toBe(
    true,
  );
});
