import { type Advice, advice, command, control, joined, remedyOf } from '../../api/remedies.js';
import type { RunView } from '../../api/run.js';
import { awaitsOwnApproval } from '../../fleet/child-status.js';
import { keyOfMember } from '../../fleet/state.js';
import { isTroubled, type Member, MOST_NAMED } from './members.js';

export function nextActionsOf({ run, phase, blocked, waiting }: RunView, members: Member[]): Advice[] {
  const resume = control('resume', run);
  const stop = advice`Or start no more: ${control('abort', run)}`;
  const see = advice`See each cluster: ${command`pawl fleet status ${run}`}`;
  if (phase === 'awaitingApproval') return [see, advice`Start the wave: ${control('approve', run)}`, stop];
  if (phase === 'paused') return [advice`Go on: ${resume}`, stop];
  if (phase === 'waitingForWindow' && ['fleet/canaries-frozen', 'fleet/owners-windows'].includes(waiting?.code ?? '')) {
    const without = advice`Or go on without a cluster: ${command`pawl fleet skip ${run} CLUSTER`}`;
    return [see, advice`If an annotation has changed, look again now: ${resume}`, without, stop];
  }
  if (phase === 'running') {
    const own = members.filter(awaitsOwnApproval).slice(0, MOST_NAMED);
    return own.map(
      (member) => advice`Review and approve the run of ${keyOfMember(member)}: ${control('approve', member.run ?? '')}`,
    );
  }
  if (phase !== 'blocked') return [];
  if (blocked?.remedy) return [see, advice`Ask the gate again, and go on: ${resume}`, joined([remedyOf(blocked)])];
  if (!members.some(isTroubled)) return [advice`Go on: ${resume}`, stop];
  return [
    see,
    advice`Leave a cluster out: ${command`pawl fleet skip ${run} CLUSTER`}`,
    advice`Try again what has not finished, and go on: ${resume}`,
    stop,
  ];
}
