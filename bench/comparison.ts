import type { LabCluster } from '../lab/cluster.js';
import { startFaultProxy } from '../lab/fault-proxy.js';
import { spawnTethered, type TetheredProcess } from '../src/lib/tools/process.js';
import { BUILDS, type Build, isolated, measure, median, printTable, startPawl } from './measure.js';
import { watchOutage } from './outage.js';
import { assertState, targetFlags, withRecordedState } from './work.js';

/** Of one run, by their titles. */
export type Figures = Record<string, number>;

/** A build of pawl, or the path of clusterctl. */
export type Tool = Build | string;

/** pawl does not hold after its last check, since clusterctl has no such wait. */
export function startUpgrade(lab: LabCluster, tool: Tool, args: string[]): TetheredProcess {
  const all = ['upgrade', 'apply', '--wait-providers', ...args];
  return typeof tool === 'string'
    ? spawnTethered(tool, all, { env: isolated(lab) })
    : startPawl(lab, [...all, '--hold=0s'], {}, tool);
}

/** The same work by each build and, where there is one, by clusterctl. `floor` is the least of it that any tool must do. */
export async function inTurns(
  title: string,
  runs: number,
  clusterctl: string | undefined,
  work: (tool: Tool) => Promise<Figures>,
  floor?: () => Promise<Figures>,
): Promise<void> {
  const others = [
    ...BUILDS.map((build) => ({ name: build.name, run: () => work(build) })),
    ...(floor ? [{ name: 'Floor', run: floor }] : []),
  ];
  const tools = [...others, ...(clusterctl ? [{ name: 'clusterctl', run: () => work(clusterctl) }] : [])];
  const results = tools.map((): Figures[] => []);
  for (let run = 0; run < runs; run++) {
    for (const [index, tool] of tools.entries()) {
      const figures = await tool.run();
      const rounded = JSON.stringify(figures, (_, value) =>
        typeof value === 'number' ? Number(value.toFixed(1)) : value,
      );
      console.error(tool.name, rounded);
      results[index]?.push(figures);
    }
  }
  const spread = (values: number[]) =>
    values.some(Number.isNaN)
      ? ''
      : `${Math.min(...values).toFixed(1)} to ${Math.max(...values).toFixed(1)}`.replaceAll('.0', '');
  const compared = clusterctl ? others : [];
  const rows = Object.keys(results[0]?.[0] ?? {}).map((name) => {
    const series = results.map((all) => all.map((each) => each[name] ?? Number.NaN));
    const theirs = median(series.at(-1) ?? []);
    const ratios = compared.map((_, index) => (theirs ? median(series[index] ?? []) / theirs : ''));
    return [name, ...series.flatMap((values) => [median(values), spread(values)]), ...ratios];
  });
  const head = ['', ...tools.flatMap((tool) => [tool.name, 'range']), ...compared.map(({ name }) => `Ratio, ${name}`)];
  printTable(`${title}, medians of ${runs}`, [head, ...rows]);
}

/** On the stand-ins, each run on a new lab. CLUSTERCTL names the other tool. */
export function compare(runs: number, latencyMs: number): Promise<void> {
  const title = `v1.10.10 to v1.11.11, +${latencyMs} ms a request`;
  return inTurns(title, runs, process.env.CLUSTERCTL, (tool) => upgrade(tool, latencyMs));
}

function upgrade(tool: Tool, latencyMs: number): Promise<Figures> {
  return withRecordedState('init-v1.10.10', async (lab) => {
    const proxy = latencyMs > 0 ? Object.assign(await startFaultProxy(lab), { latencyMs }) : undefined;
    const args = [...targetFlags(lab), `--kubeconfig=${proxy?.kubeconfig ?? lab.kubeconfig}`];
    const outage = watchOutage(lab);
    const measured = await measure(lab, () => startUpgrade(lab, tool, args)).finally(() => proxy?.stop());
    const figures = {
      'Outage (s)': outage(),
      'Wall time (s)': measured.wallS,
      'Until the first write (s)': measured.untilFirstWriteS,
      Requests: measured.requests,
      'Of these, dry runs': measured.dryRuns,
      'Of these, writes': measured.writes,
      'Peak memory (MB)': measured.memoryMb,
      "Of this, the command's own process (MB)": measured.ownMemoryMb,
    };
    await assertState(lab, 'upgraded-v1.11.11');
    return figures;
  });
}
