import { startFaultProxy } from '../lab/fault-proxy.js';
import { spawnTethered } from '../src/lib/tools/process.js';
import { isolated, type Measurement, measure, median, printTable, startPawl } from './measure.js';
import { watchOutage } from './outage.js';
import { assertState, targetFlags, withRecordedState } from './work.js';

type Run = Measurement & { outageS: number };

const FIGURES = [
  ['Outage (s)', 'outageS'],
  ['Wall time (s)', 'wallS'],
  ['Requests', 'requests'],
  ['Peak memory (MB)', 'memoryMb'],
] as const;

/** The same upgrade by pawl and, where CLUSTERCTL names it, by clusterctl, in turns and each on a new lab. */
export async function compare(runs: number, latencyMs: number): Promise<void> {
  const clusterctl = process.env.CLUSTERCTL;
  const ours: Run[] = [];
  const theirs: Run[] = [];
  for (let run = 0; run < runs; run++) {
    ours.push(await upgrade(undefined, latencyMs));
    if (clusterctl) theirs.push(await upgrade(clusterctl, latencyMs));
  }
  const rows = FIGURES.map(([title, key]) => {
    const [a, b] = [ours, theirs].map((all) => all.map((each) => each[key])) as [number[], number[]];
    const spread = (values: number[]) =>
      `${Math.min(...values).toFixed(1)} to ${Math.max(...values).toFixed(1)}`.replaceAll('.0', '');
    return [title, median(a), spread(a), ...(clusterctl ? [median(b), spread(b), median(a) / median(b)] : [])];
  });
  const head = ['', 'pawl', 'range', ...(clusterctl ? ['clusterctl', 'range', 'Ratio'] : [])];
  printTable(`v1.10.10 to v1.11.11, +${latencyMs} ms a request, medians of ${runs}`, [head, ...rows]);
}

function upgrade(clusterctl: string | undefined, latencyMs: number): Promise<Run> {
  return withRecordedState('init-v1.10.10', async (lab) => {
    const proxy = latencyMs > 0 ? Object.assign(await startFaultProxy(lab), { latencyMs }) : undefined;
    const args = [
      'upgrade',
      'apply',
      ...targetFlags(lab),
      '--wait-providers',
      `--kubeconfig=${proxy?.kubeconfig ?? lab.kubeconfig}`,
    ];
    const outage = watchOutage(lab);
    const start = () =>
      clusterctl ? spawnTethered(clusterctl, args, { env: isolated(lab) }) : startPawl(lab, [...args, '--hold=0s']);
    const run = { ...(await measure(lab, start).finally(() => proxy?.stop())), outageS: outage() };
    await assertState(lab, 'upgraded-v1.11.11');
    console.error(
      clusterctl ? 'clusterctl' : 'pawl',
      JSON.stringify(run, (_, value) => (typeof value === 'number' ? Number(value.toFixed(1)) : value)),
    );
    return run;
  });
}
