import { defineQuery, setHandler } from '@temporalio/workflow';
import { describeCause } from '../../api/errors.js';
import { advice, CONTROLS, type Control, control, joined, textOf } from '../../api/remedies.js';
import { awaitsOperator, Message } from '../../api/run.js';
import { didYouMean } from '../../api/suggest.js';
import { forEachRun, noFleetRollback } from '../../fleet/advice.js';
import { awaitsOwnApproval } from '../../fleet/child-status.js';
import { type ClusterPage, FleetMessage, type FleetStatus, keyOfMember } from '../../fleet/state.js';
import { objectionToUnsigned } from '../shell/approvals.js';
import { handleControls, noteControl, type Request, senderOf } from '../shell/controls.js';
import { approveWave } from './approvals.js';
import { retriable, retryTroubled } from './children.js';
import type { Fleet } from './fleet.js';
import { hasOpenRun, type Member, namesOf } from './members.js';
import { isPutOff } from './owners.js';
import { pageOf, rowOf, statusOf, wavesOf } from './report.js';

type Name = Control | typeof FleetMessage.skip;

interface Handler {
  /** Why not, where it is refused. */
  objection?(request: Request): string | false | undefined;
  act(request: Request): string | Promise<string>;
}

const MOST_RECORDED = 50;

/** Answers operators. A handler only changes the state; the rollout acts on it. */
export function listen(fleet: Fleet): void {
  const handlers = handlersOf(fleet);
  const objectionTo = (name: Name, request: Request) => {
    if (fleet.result || fleet.aborted) return `The run has ended (${fleet.view.outcome ?? 'aborted'}).`;
    return handlers[name].objection?.(request);
  };
  const act = (name: Name, request?: Request, recordedAs: string = name) => {
    fleet.touch();
    if (name !== 'approve') {
      const skipped = name === 'skip' ? namesOf(membersNamed(fleet, request), MOST_RECORDED) : undefined;
      fleet.note('controls', { ...noteControl(fleet.view, recordedAs, request), clusters: skipped });
    }
    return handlers[name].act(request);
  };
  const names = [...CONTROLS, FleetMessage.skip];
  handleControls<Name>({ names, objectionTo, act, onCancel: () => act('abort', undefined, 'cancel') });
  setHandler(defineQuery<FleetStatus>(Message.status), () => ({
    ...statusOf(fleet),
    // Any approval that is signed gets as far as the worker.
    accepts: CONTROLS.filter((control) => !objectionTo(control, { statement: 'any' })),
  }));
  setHandler(defineQuery<ClusterPage, [{ offset?: unknown }?]>(FleetMessage.clusters), (page) =>
    pageOf(fleet, Math.max(0, Math.floor(Number(page?.offset)) || 0)),
  );
}

function handlersOf(fleet: Fleet): Record<Name, Handler> {
  const { view, data } = fleet;
  const noRollback = () => {
    const clusters = fleet.members.map((member) => rowOf(fleet, member));
    return describeCause(noFleetRollback({ ...view, clusters, waves: wavesOf(fleet) }));
  };
  return {
    approve: {
      objection: (request) =>
        (view.phase !== 'awaitingApproval' && whyNoWaveWaits(fleet)) ||
        (Boolean(request?.planDigest) &&
          `A wave has a plan for each cluster, and no one digest. Leave it out: pawl approve ${view.run}`) ||
        objectionToUnsigned(view, request),
      act: (request) => approveWave(fleet, request),
    },
    pause: {
      objection: () => (view.blocked || data.paused) && `The run is already ${view.blocked ? 'blocked' : 'paused'}.`,
      act: () => {
        data.paused = true;
        view.pending = 'pause';
        return 'No more clusters are started. Those that have begun go on to their end.';
      },
    },
    resume: {
      objection: () =>
        !(view.blocked || data.paused || retriable(fleet).length > 0 || fleet.members.some(isPutOff)) &&
        `The run is ${view.phase}, so there is nothing to resume.`,
      act: (request) => {
        const retried = data.paused && !view.blocked ? 0 : retryTroubled(fleet, senderOf(request));
        for (const member of fleet.members.filter(isPutOff)) member.lookAt = undefined;
        data.paused = false;
        fleet.halts = [];
        view.pending = undefined;
        if (view.phase === 'blocked' || view.phase === 'paused') fleet.enter('running');
        return retried > 0 ? `Trying ${retried} of the clusters again, then going on.` : 'Going on.';
      },
    },
    abort: {
      act: () => {
        fleet.aborted = 'The fleet run was aborted.';
        return 'No more clusters are started. Runs that have begun stay open: one that works goes on, and one that is blocked stays so.';
      },
    },
    rollback: { objection: noRollback, act: noRollback },
    skip: {
      objection: (request) => objectionToSkipping(fleet, request?.clusters),
      act: (request) => {
        const named = membersNamed(fleet, request);
        const open = named.filter(hasOpenRun);
        const reason = `Skipped by ${request?.by ?? 'an operator'}.`;
        for (const member of named) fleet.update(member, { state: 'skipped', code: 'member/skipped', reason });
        return [
          `Skipped ${namesOf(named)}.`,
          ...(open.length > 0 ? [`A run that is open stays as it is: ${namesOf(open)}.`] : []),
          ...(view.blocked ? [`To go on: pawl resume ${view.run}`] : []),
        ].join(' ');
      },
    },
  };
}

/** A cluster's run may wait for an approval of its own, which the fleet cannot give. */
function whyNoWaveWaits(fleet: Fleet): string {
  const { run, phase } = fleet.view;
  const rows = fleet.members.map((member) => rowOf(fleet, member)).filter(awaitsOwnApproval);
  const own = forEachRun(
    rows,
    run,
    (row) => advice`The run of ${row.cluster} is: ${control('approve', row.run ?? '')}`,
  );
  const halted = awaitsOperator(fleet.view) && advice`Resume it first: ${control('resume', run)}`;
  return textOf(joined([`The run is ${phase}, not awaiting approval.`, own.length > 0 ? own : halted], '\n'));
}

function objectionToSkipping(fleet: Fleet, names: unknown): string | undefined {
  if (!Array.isArray(names) || names.length === 0 || names.some((name) => typeof name !== 'string')) {
    return 'Name the clusters, as in {"clusters": ["prod"]}.';
  }
  const keys = fleet.members.map(keyOfMember);
  const unknown = names.find((name) => !keys.includes(name));
  if (unknown !== undefined) return `The fleet has no cluster "${unknown}". ${didYouMean(unknown, keys) ?? ''}`.trim();
  const left = new Set(membersNamed(fleet, { clusters: names }).map(keyOfMember));
  const finished = fleet.members.filter((each) => names.includes(keyOfMember(each)) && !left.has(keyOfMember(each)));
  return finished.length > 0 ? `Already done: ${namesOf(finished)}.` : undefined;
}

/** In every stage that they have yet to finish. */
function membersNamed(fleet: Fleet, request: Request): Member[] {
  const names = request?.clusters as string[];
  const isPast = (member: Member) =>
    member.state === 'done' || (member.state === 'upToDate' && member.stage && fleet.waveOf(member).passed);
  return fleet.members.filter((member) => names.includes(keyOfMember(member)) && !isPast(member));
}
