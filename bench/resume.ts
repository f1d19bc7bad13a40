import { setTimeout as sleep } from 'node:timers/promises';
import { startFaultProxy } from '../lab/fault-proxy.js';
import type { Lab } from '../lab/lab.js';
import { resetSamples, writeSampleRepository } from '../lab/samples/index.js';
import { startTemporal } from '../lab/temporal.js';
import { waitFor } from '../lab/wait.js';
import type { TetheredProcess } from '../src/lib/tools/process.js';
import { BUILDS, type Build, printTable, startPawl } from './measure.js';
import { withLab } from './work.js';

/** With the default time-outs: from starting a new process, straight after the kill, until its first write. */
export async function resume(): Promise<void> {
  const rows = [];
  for (const build of BUILDS) rows.push([build.name, ...(await gapsOf(build))]);
  printTable('Until work resumes after kill -9, with controllers down', [
    ['', 'The embedded command (s)', 'A worker (s)'],
    ...rows,
  ]);
}

function gapsOf(build: Build): Promise<number[]> {
  return withLab(async (lab) => {
    const apply = ['upgrade', 'apply', '--core=cluster-api:v1.10.1', '--hold=0s'];
    const embedded = await gapAfterKill(lab, (env, config) =>
      startPawl(lab, [...apply, `--config=${config}`], env, build),
    );

    const temporal = await startTemporal();
    const server = { TEMPORAL_ADDRESS: temporal.address };
    let client: TetheredProcess | undefined;
    const service = await gapAfterKill(
      lab,
      (env, config) => {
        client ??= startPawl(lab, [...apply, '--cluster=lab'], server, build);
        return startPawl(
          lab,
          ['worker'],
          {
            ...env,
            ...server,
            XDG_CONFIG_HOME: config.replace(/\/cluster-api\/clusterctl.yaml$/, ''),
          },
          build,
        );
      },
      () => client,
    ).finally(() => temporal.stop());
    return [embedded, service];
  });
}

async function gapAfterKill(
  lab: Lab,
  start: (env: Record<string, string>, config: string) => TetheredProcess,
  follower: () => TetheredProcess | undefined = () => undefined,
): Promise<number> {
  await resetSamples(lab);
  const config = writeSampleRepository(`${lab.dir}/xdg/cluster-api`);
  const proxy = await startFaultProxy(lab);
  const env = { KUBECONFIG: proxy.kubeconfig };
  const victim = start(env, config);
  proxy.intercept = ({ isWrite, path }) =>
    isWrite && path.includes('/deployments/') ? { after: () => victim.kill() } : undefined;
  await victim.exited;
  await sleep(100);

  const began = performance.now();
  let resumed: number | undefined;
  proxy.intercept = ({ isWrite }) => {
    if (isWrite) resumed ??= performance.now();
    return undefined;
  };
  const successor = start(env, config);
  const gap =
    (await waitFor(
      () => `the run to resume:\n${successor.output()}`,
      () => resumed,
    )) - began;
  const status = await (follower() ?? successor).exited;
  await Promise.all([successor.kill(), proxy.stop()]);
  if (status !== 0) throw new Error(`The resumed run ended with ${status}:\n${successor.output()}`);
  return gap / 1000;
}
