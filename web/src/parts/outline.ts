/** Each kind words its plan once, for the command line and for the pages. Pure. */
import type { Plan } from '../../../src/api/run.js';
import type { Outline } from '../../../src/terminal/plan.js';
import { constellationOutline } from '../../../src/upgrades/constellation/outline.js';
import { providersOutline } from '../../../src/upgrades/providers/outline.js';
import { workloadOutline } from '../../../src/upgrades/workload/outline.js';

export const OUTLINES: Record<string, (plan: Plan<never>) => Outline> = {
  upgradeProviders: providersOutline,
  ensureCertManager: providersOutline,
  rollbackUpgrade: providersOutline,
  upgradeConstellation: constellationOutline,
  rollbackConstellation: constellationOutline,
  upgradeWorkloadCluster: workloadOutline,
};

export function outlineOf(plan: Plan): Outline {
  return OUTLINES[plan.type]?.(plan as Plan<never>) ?? {};
}

export interface Branch {
  text: string;
  below: Branch[];
}

/** Puts each line below the last one that is indented less. */
export function treeOf(lines: string[]): Branch[] {
  const top: Branch[] = [];
  const path: { depth: number; below: Branch[] }[] = [];
  for (const line of lines.filter(Boolean)) {
    const depth = line.search(/\S/);
    while ((path.at(-1)?.depth ?? -1) >= depth) path.pop();
    const branch = { text: line.trim(), below: [] };
    (path.at(-1)?.below ?? top).push(branch);
    path.push({ depth, below: branch.below });
  }
  return top;
}
