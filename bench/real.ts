/** pawl and clusterctl on the real controllers. It runs inside `lab/real/isolated.ts`. */
import { PROVIDER } from '../lab/golden.js';
import { type RealLab, startRealLab } from '../lab/real/lab.js';
import { programOf } from '../lab/real/programs.js';
import { takePulse } from '../lab/real/pulse.js';
import {
  PATCH,
  providersAt,
  runnableState,
  TO_1_11,
  TO_1_14,
  type Upgrade,
  writeRunnableConfig,
} from '../lab/real/releases.js';
import { type Figures, inTurns, startUpgrade, type Tool } from './comparison.js';
import { leastUpgrade } from './floor.js';
import { type Measurement, measure } from './measure.js';

const WORKS = { minor: TO_1_11, patch: PATCH, auto: TO_1_14 };

type Cost = Pick<Measurement, 'wallS' | 'requests' | 'memoryMb'>;

async function byTool(lab: RealLab, work: Upgrade, tool: Tool): Promise<() => Promise<Cost>> {
  const args = [...providersAt(work.to), `--config=${writeRunnableConfig(lab.dir, work)}`];
  return () => measure(lab, () => startUpgrade(lab, tool, args));
}

async function byLeastWork(lab: RealLab, work: Upgrade): Promise<() => Promise<Cost>> {
  const upgrade = await leastUpgrade(lab, work);
  return async () => {
    const began = performance.now();
    await upgrade();
    const wallS = (performance.now() - began) / 1000;
    for (const record of await lab.kube.list(PROVIDER)) await lab.kube.replace({ ...record, version: work.to });
    return { wallS, requests: Number.NaN, memoryMb: Number.NaN };
  };
}

async function upgrade(work: Upgrade, prepare: (lab: RealLab) => Promise<() => Promise<Cost>>): Promise<Figures> {
  const lab = await startRealLab({ kubernetes: work.kubernetes.newest });
  try {
    await lab.load(runnableState(`init-${work.from}`));
    const run = await prepare(lab);
    const endPulse = await takePulse(lab);
    const began = performance.now();
    const { wallS, requests, memoryMb } = await run();
    const { writesS, failedWrites, reconcileS, allReconcileAt } = await endPulse();
    if ((await lab.kube.list(PROVIDER)).some(({ version }) => version !== work.to))
      throw new Error(`Not every provider is at ${work.to}.`);
    const each = Object.entries(reconcileS).map(([provider, seconds]) => [
      `Nothing reconciles, ${provider} (s)`,
      seconds,
    ]);
    return {
      'Writes fail (s)': writesS,
      'Failed writes': failedWrites.length,
      'Nothing reconciles, slowest provider (s)': Math.max(...Object.values(reconcileS)),
      'The same, with the control plane of the unbuilt cluster alone (s)': Math.max(
        ...Object.values({ ...reconcileS, 'control plane': 0 }),
      ),
      ...Object.fromEntries(each.sort()),
      'Wall time until all reconcile (s)': Math.max(wallS, (allReconcileAt - began) / 1000),
      Requests: requests,
      'Peak memory (MB)': memoryMb,
    };
  } finally {
    await lab.stop();
  }
}

const [name, runs] = process.argv.slice(2);
const work = WORKS[name as keyof typeof WORKS];
const title = `${work.from} to ${work.to} on the real controllers`;
const floor = work === TO_1_11 ? () => upgrade(work, (lab) => byLeastWork(lab, work)) : undefined;
const byEach = (tool: Tool) => upgrade(work, (lab) => byTool(lab, work, tool));
await inTurns(title, Number(runs), programOf(`clusterctl:${TO_1_14.to}`), byEach, floor);
