/** What a plan says of workers that skip minors, or could. Pure. */
import { listed, say } from '../../../api/reasons.js';
import { advice } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { finding, warning } from '../../../run/checks.js';
import { isHeldByPawl, PAUSED } from '../cluster/contract.js';
import { topologyVersionOf } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import type { WorkloadDetails } from '../input.js';
import { versionOption } from '../options.js';
import { type Hop, isOnTheWay, type Move } from '../pinned.js';
import type { Rollout } from '../plan/rollout.js';
import { machinesReplaced } from '../plan/summary.js';

type Counts = WorkloadDetails['skipping'];

/** `skippable`: the moves that the option would save, in a plan that lacks it. */
export function countsOf(rollout: Rollout, skippable = new Set<Move>()): Counts {
  const total = (change: (move: Move, hop: Hop) => Move) =>
    machinesReplaced({
      ...rollout,
      hops: rollout.hops.map((hop) => ({ ...hop, moves: hop.moves.map((move) => change(move, hop)) })),
    }).reduce((sum, count) => sum + count, 0);
  const counts = {
    used: rollout.hops.some(({ moves }) => moves.some(({ skips }) => skips)),
    with: total((move) => (skippable.has(move) ? { id: move.id, from: move.from, to: move.from } : move)),
    without: total((move, { version }) => (move.skips ? { ...move, to: { ...move.to, version } } : move)),
  };
  return counts.with < counts.without ? counts : undefined;
}

export function checkSkipping(cluster: Cluster, { hops, groups }: Rollout, counts: Counts): Check[] {
  const isBehind = ({ skips, to }: Move, { version }: Hop) => skips && !sameVersion(to.version, version);
  const pools = [
    ...new Set(hops.flatMap((hop) => hop.moves.filter((move) => isBehind(move, hop)).map(({ id }) => id))),
  ];
  const checks: Check[] = [];
  if (pools.length > 0) {
    const saved = counts
      ? say` That replaces ${{ with: counts.with }} Machines in place of ${{ without: counts.without }}.`
      : '';
    const text = say`The workers of ${{ shown: listed(pools, 3), pools }} skip minors.${saved} Until they have moved they can neither scale up nor heal, also while the run waits for a gate, a window or a resume.`;
    const hosted = groups[0]?.hosted ? " Check that the control plane's provider lets them be that far behind." : '';
    checks.push(warning('skip/workers-cannot-scale', text, `Give them spare capacity first.${hosted}`));
  }
  if (hops.some(isOnTheWay)) {
    const text = say`Cluster API chains the minors of ${{ object: nameOf(cluster) }}, and pawl holds it after each with the annotation ${PAUSED}. If no pawl worker runs for a whole rollout of the control plane, the next minor may begin without its window, gates, add-ons and variables.`;
    checks.push(warning('skip/chained', text, 'Keep a worker running.'));
  }
  return checks;
}

/** For a report. */
export function checkHeld(cluster: Cluster): Check[] {
  if (!isHeldByPawl(cluster)) return [];
  const asked = topologyVersionOf(cluster);
  const text = say`pawl holds ${{ object: nameOf(cluster) }} on its way to ${{ asked }}, and its workers can neither scale up nor heal.`;
  return [finding('fail', 'skip/held', text, advice`If no run is open, finish it with ${versionOption(asked)}.`)];
}
