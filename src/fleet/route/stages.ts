/** Puts the runs of all management clusters into as few stages as it can find, each of one type. Pure. */
import type { Stage } from '../../api/route.js';
import type { RunType } from '../../api/run.js';
import { grouped } from '../../lib/grouped.js';
import type { PlannedRun } from './itinerary.js';

/** Where two may come next, the earlier one here does, so that workload clusters wait and then roll together. */
const NAMES: Record<RunType, string> = {
  upgradeProviders: 'providers',
  ensureCertManager: 'cert-manager',
  upgradeWorkloadCluster: 'kubernetes',
};

/** Each of `runs` comes after those that it waits for. */
export function intoStages(runs: PlannedRun[]): Stage[] {
  // How many stages must follow a run.
  const ahead = new Map<PlannedRun, number>();
  for (const run of runs.toReversed()) {
    for (const earlier of run.after) ahead.set(earlier, Math.max(ahead.get(earlier) ?? 0, (ahead.get(run) ?? 0) + 1));
  }
  const urgency = (run: PlannedRun) => (ahead.get(run) ?? 0) * 10 - Object.keys(NAMES).indexOf(run.type);
  const [stages, left]: [Stage[], Set<PlannedRun>] = [[], new Set(runs)];
  while (left.size > 0) {
    const ready = [...left].filter(({ after }) => !after.some((each) => left.has(each)));
    const { type } = ready.reduce((first, each) => (urgency(each) > urgency(first) ? each : first));
    const own = ready.filter((run) => run.type === type);
    for (const run of own) left.delete(run);
    const reasons = grouped(
      own.flatMap(({ why }) => why),
      ({ message }) => message,
    );
    stages.push({
      name: `${stages.length + 1}-${NAMES[type]}`,
      type,
      why: [...reasons.values()].flatMap(([first]) => first ?? []),
      machines: own.reduce((sum, { member }) => sum + member.machines, 0),
      pointOfNoReturn: [...new Set(own.flatMap((run) => run.pointOfNoReturn ?? []))].join('; ') || undefined,
      clusters: own.map(({ member }) => member),
    });
  }
  return stages;
}
