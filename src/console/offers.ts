/** What can be done to a run now, what each would bring about, and whether this person may. Pure. */
import { partsOf, whyNotCounted } from '../api/approval.js';
import type { Control } from '../api/remedies.js';
import { type FleetStatus, isFleet, risksOf, type Status } from '../fleet/state.js';
import { digestOf } from '../releases/digest.js';
import { type Act, digestOfPart, personOf } from '../run/statement.js';
import type { Access } from './access.js';
import type { Offer, Role, RunStatus } from './api.js';

export function roleFor(control: Control): Role {
  return control === 'approve' ? 'approver' : 'operator';
}

/** What an approver has been shown. */
export function digestShown(status: Status): string | undefined {
  return isFleet(status) ? status.plans && digestOf([status.step?.id, status.plans]) : status.plan?.digest;
}

export function actOf(status: Status, control: Control): Act {
  const { run, requester } = status;
  if (control !== 'approve') return { act: 'control', run, control };
  if (!isFleet(status)) return { act: 'approve', run, plan: status.plan?.digest ?? '' };
  const { subject: sub, name = '', email } = requester?.verified ? requester : {};
  const parts = partsOf(status.plans ?? []).map(digestOfPart);
  return {
    act: 'approveWave',
    run,
    wave: status.step?.id ?? '',
    parts,
    requester: sub ? { sub, name, email, groups: [] } : undefined,
  };
}

/** `signs` is false with no OIDC. */
export function offersOf(status: Status, access: Access, signs: boolean): Offer[] {
  const { rules = [], approvals = [], requester, accepts = [] } = status;
  const person = signs ? personOf(access.user) : { verified: false };
  return accepts.map((control) => {
    const role = roleFor(control);
    const lacksRole = !access.may(role, access.clustersOf(status, control)) && `It needs the role ${role}.`;
    const obstacle =
      lacksRole || (control === 'approve' ? whyNotCounted(rules, approvals, requester, person) : undefined);
    return { control, consequence: isFleet(status) ? ofFleet(status, control) : ofRun(status, control), obstacle };
  });
}

function ofRun({ phase, plan, step, waivers }: RunStatus, control: Control): string {
  const noReturn = plan?.pointOfNoReturn;
  switch (control) {
    case 'approve':
      return `Once it has every approval, the plan is checked again and carried out.${noReturn ? ` It cannot be rolled back after ${noReturn}.` : ''}${waivers?.length ? ` Waived: ${waivers.join(', ')}.` : ''}`;
    case 'pause':
      return 'The run stops at its next safe point, and keeps its lock.';
    case 'resume':
      return phase === 'blocked' ? `"${step?.title}" is tried again, with a fresh deadline.` : 'The run goes on.';
    case 'abort':
      return step
        ? 'The run ends with working controllers: now if that is safe, else by going back or at its next safe point. What has been upgraded may stay.'
        : 'The run ends. It has changed nothing.';
    default:
      return `The run restores what it changed, which may restart controllers or replace Machines. It first checks that this is safe${noReturn ? `, and refuses after ${noReturn}` : ''}.`;
  }
}

function ofFleet({ step, blocked, clusters }: FleetStatus, control: Control): string {
  if (control === 'approve') {
    const pending = clusters.filter(({ wave, state }) => wave === step?.id && state === 'pending');
    const { pointsOfNoReturn, waivers } = risksOf(pending);
    return [
      `Once it has every approval, the clusters of wave ${step?.id} are upgraded.`,
      ...pointsOfNoReturn.map((point) => `Point of no return: ${point}.`),
      ...(waivers.length > 0 ? [`Waived: ${waivers.join(', ')}.`] : []),
    ].join(' ');
  }
  if (control === 'resume')
    return blocked ? 'The clusters in trouble are tried again, and the fleet goes on.' : 'The fleet goes on.';
  return `No more clusters are started${control === 'pause' ? ' until it is resumed' : ', and the fleet ends'}. Running clusters go on, and blocked ones stay blocked.`;
}
