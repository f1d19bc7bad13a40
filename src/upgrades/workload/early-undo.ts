import type { UndoQuestion } from '../../api/activities.js';
import type { WorkloadDetails, WorkloadUndo } from './input.js';

/** What turning back takes while no hop is half written. It needs no cluster, so workflows can ask it. */
export function undoBetweenHops(
  { hops, topology }: WorkloadDetails,
  { mode, step }: UndoQuestion,
): WorkloadUndo | undefined {
  const hop = (step.args as { hop?: number } | undefined)?.hop ?? hops.length - 1;
  const untouched = step.activity === 'prepareHop';
  // Under a ClusterClass a hop is one write, which Cluster API finishes by itself.
  const possible =
    mode === 'abort' ? untouched || topology || step.activity === 'tidyTemplates' : untouched && hop === 0;
  return possible ? { hop, restore: false } : undefined;
}
