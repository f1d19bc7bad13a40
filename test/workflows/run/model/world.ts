/**
 * Two workflows, one lock and one cluster. The workflows' decisions and the lock's rules are the shipped functions.
 * What operators are owed is kept beside them, from what they asked and were told, and never read from the runner.
 */
import { awaitsOperator } from '../../../../src/api/run.js';
import { DisplacedError, enterCall } from '../../../../src/run/lock/write-guard.js';
import { accept, adopt, objectionTo } from '../../../../src/workflows/run/controls.js';
import { isOver, transition } from '../../../../src/workflows/run/runner.js';
import { isDisturbed } from '../../../../src/workflows/run/sleep.js';
import { startingState } from '../../../../src/workflows/run/state.js';
import { HEALTHY_OLD, judge, runbook, type Setting, WRITES } from './cluster.js';

const DEADLINE_MS = 60_000;
const SINCE = new Date(0).toISOString();
const PLAN = { changes: true };

export class Violation extends Error {}

function demand(condition: unknown, promise: string): void {
  if (!condition) throw new Violation(promise);
}

/** `verdict`: no step until the cluster has judged it. `safe point`: no step from the next safe point on. */
interface Owed {
  abort?: 'verdict';
  rollback?: 'verdict';
  stop?: 'safe point';
  pause?: 'safe point';
}

const owing = (control: string): Owed => ({ [control]: control === 'pause' ? 'safe point' : 'verdict' });

export class World {
  cluster = HEALTHY_OLD;
  lock;
  /** Each has `state` and `command`; `owed`; `untold`, the controls that no call has reached the lock with; and `sent`. */
  flows = [];
  /** What was owed as of the last call that reached the lock, and what a displaced workflow has added since. */
  owedByLock: Owed = {};
  mail: string[] = [];
  /** An attempt that timed out, and may still reach the cluster. */
  straggler;
  /** The epoch and turn of the last write. */
  lastWriter = [0, 0];

  constructor(readonly setting: Setting) {}

  static start(setting): World {
    const world = new World(setting);
    const state = { ...world.newState('A'), plan: PLAN, lockRef: { run: 'run', scope: 'cluster', epoch: 1 } };
    world.lock = { ...state.lockRef, attempt: [0, 0], position: state.position, view: state.view };
    world.flows = [{ state, owed: {}, untold: [] }];
    world.step(0, { type: 'ready' });
    return world;
  }

  /** Everything inside a flow or the lock is replaced when it changes, so the copy can be shallow. */
  copy(): World {
    return Object.assign(new World(this.setting), this, { flows: this.flows.map((flow) => ({ ...flow })) });
  }

  get live(): number[] {
    return [...this.flows.keys()].filter((index) => this.flows[index].command.type !== 'end');
  }

  /** Says whether the workflow accepted it. */
  control(index: number, control): boolean {
    const flow = this.flows[index];
    if (control === 'cancel' ? flow.state.cancelled : objectionTo(flow.state, control)) return false;
    if (control === 'resume') {
      const { view } = flow.state;
      const letsGo = awaitsOperator(view) || view.pending === 'pause';
      flow.owed = { ...flow.owed, pause: undefined, ...(letsGo && { stop: undefined }) };
      flow.untold = flow.untold.filter((each) => each !== 'pause');
    } else this.owe(flow, control === 'cancel' ? 'abort' : control);
    flow.state = accept(flow.state, control, control);
    if (flow.command.type === 'wait' && isOver(flow.command, flow.state)) this.step(index, { type: 'ready' });
    else if (flow.command.type === 'watchStep') this.drop(index);
    return true;
  }

  /** The call may not have reached the cluster yet. */
  private drop(index: number): void {
    const { command, sent, state } = this.flows[index];
    demand(isDisturbed(command.call, state), 'A sleeping run hears every control at once.');
    this.straggler ??= { command, sent };
    this.step(index, { type: 'dropped' });
  }

  /** The step writes, and then only waits. */
  sleep(index: number): void {
    const answer = this.execute(index);
    const waiting = { state: 'waiting', on: 'a Machine', triedMs: 0, sleep: {} };
    this.step(index, { ...this.flows[index].command, answer: answer.state === 'done' ? waiting : answer });
  }

  /** Another workflow adopts the run. Without an `action` it is the same request, made again. */
  takeOver(action?: string): boolean {
    const { lock } = this;
    if (!lock || (!action && (awaitsOperator(lock.view) || lock.position.mode !== 'upgrade'))) return false;
    const workflowId = 'ABC'[this.flows.length];
    this.lock = { ...lock, epoch: lock.epoch + 1, attempt: [0, 0], view: { ...lock.view, workflowId } };
    const own = this.newState(workflowId, action && { run: 'run', action });
    const lockRef = { run: 'run', scope: 'cluster', epoch: this.lock.epoch };
    const state = adopt(own, { ...this.lock, lockRef, plan: PLAN, input: own.input });
    const resumes = action === 'resume' && awaitsOperator(lock.view);
    const owed = { ...this.owedByLock, ...(resumes && { stop: undefined, pause: undefined }) };
    const flow = { state, owed, untold: [] };
    if (action && action !== 'resume') this.owe(flow, action);
    this.step(this.flows.push(flow) - 1, { type: 'ready' });
    return true;
  }

  /** The workflow is terminated, or its Temporal server is lost. */
  lose(index: number): void {
    this.flows[index] = { command: { type: 'end' } };
  }

  /** The command in flight goes well. */
  proceed(index: number, historyIsLong = false): void {
    const { command } = this.flows[index];
    if (command.type === 'wait') this.step(index, { type: 'ready' }, historyIsLong);
    else this.step(index, { ...command, answer: command.call && this.execute(index) }, historyIsLong);
  }

  /** The activity in flight fails. It has done its work, has not, or may do so at any later time. */
  fail(index: number, work: 'done' | 'not done' | 'late', long = false): void {
    const { command, sent } = this.flows[index];
    if (work === 'done') this.execute(index);
    if (work === 'late') this.straggler = { command, sent };
    this.step(index, { ...command, answer: { state: 'failed', reason: 'Away.', triedMs: long ? DEADLINE_MS : 0 } });
  }

  /** The step writes, and then finds a permanent fault. */
  block(index: number): void {
    const answer = this.execute(index);
    const blocked = { state: 'blocked', cause: 'Broken.', triedMs: 0 };
    this.step(index, { ...this.flows[index].command, answer: answer.state === 'done' ? blocked : answer });
  }

  closeWindow(index: number): void {
    this.step(index, { type: 'checkWindow', answer: { reason: { message: 'the window' }, waitMs: 1000 } });
  }

  landStraggler(): void {
    const { command, sent } = this.straggler;
    this.straggler = undefined;
    try {
      this.reachCluster(command, sent);
    } catch (error) {
      if (!/A later attempt/.test(error.message)) throw error;
    }
  }

  private newState(workflowId: string, adoption?) {
    const view = { run: 'run', workflowId, phase: 'running', since: SINCE, mode: 'upgrade', next: [] };
    const input = { onFailure: this.setting.onFailure, window: {}, adopt: adoption };
    return { ...startingState(view), input, settings: { stepMs: DEADLINE_MS, heartbeatMs: 1000 } };
  }

  private owe(flow, control: string): void {
    flow.owed = { ...flow.owed, ...owing(control) };
    flow.untold = [...new Set([...flow.untold, control])];
  }

  private execute(index: number) {
    return this.reachCluster(this.flows[index].command, this.flows[index].sent);
  }

  /** What the activities do. */
  private reachCluster({ type, call, step, question }, sent) {
    const releases = step?.id === 'release';
    if (releases && this.released === call.args.outcome) return { state: 'done', triedMs: 0 };
    const lock = this.lock && { ...this.lock };
    let entered;
    try {
      entered = enterCall({ locks: lock ? [lock] : [], finished: [] }, call, [call.turn, 1]);
    } catch (error) {
      if (!(error instanceof DisplacedError)) throw error;
      entered = { displaced: error.answer };
    }
    if (entered.changed || (call.afterFailure && lock)) this.lock = lock;
    if (entered.displaced?.state === 'superseded') {
      if (lock) this.mail = [...new Set([...this.mail, ...sent.untold])];
      return entered.displaced;
    }
    this.owedByLock = sent.owed;
    this.mail = this.mail.filter((control) => !sent.untold.includes(control));
    if (entered.displaced) return entered.displaced;
    demand(this.mail.length === 0, 'A control that a displaced workflow accepted reaches the new one.');
    if (type === 'markRun') return { state: 'marked', controllersDown: !this.cluster.up };
    if (type === 'watchStep') return { state: 'woken', triedMs: 0 };
    if (type === 'judgeUndo') return judge(this.cluster, this.setting, question);

    const [epoch, turn] = this.lastWriter;
    const inOrder = (call.lockRef.epoch - epoch || call.turn - turn) >= 0;
    demand(inOrder && call.lockRef.epoch === this.lock.epoch, 'There are never two writers.');
    this.lastWriter = [call.lockRef.epoch, call.turn];
    this.cluster = { ...this.cluster, ...WRITES[step.id] };
    if (releases) Object.assign(this, { lock: undefined, released: call.args.outcome, mail: [] });
    return { state: 'done', triedMs: 0 };
  }

  private step(index: number, event, historyIsLong = false): void {
    const flow = this.flows[index];
    const before = flow.state;
    const facts = { runbook, now: 0, historyIsLong };
    let { state, command, effects } = transition(frozen(before), this.setting.misread?.(event) ?? event, facts);
    if (command.type === 'continueAsNew') {
      const next = transition(JSON.parse(JSON.stringify(state)), { type: 'ready' }, { ...facts, historyIsLong: false });
      demand(!state.requests.some(({ update }) => update), 'No update is cut off by continue-as-new.');
      ({ state, command } = next);
      effects = [...effects, ...next.effects];
    } else if (historyIsLong && command.type === 'runStep' && event.type !== 'checkWindow') {
      demand(false, 'A long history continues as new.');
    }
    this.settleDebts(flow, event, effects, state);
    Object.assign(flow, { state, command, sent: command.call && { owed: flow.owed, untold: flow.untold } });
    if (command.type === 'runStep' || command.type === 'watchStep') this.checkStep(flow, before);
    if (command.type === 'end') this.checkEnding(flow);
  }

  private settleDebts(flow, { answer, question, requested }, effects, state): void {
    if (answer?.state && !['failed', 'blocked'].includes(answer.state)) {
      flow.untold = flow.untold.filter((control) => !flow.sent.untold.includes(control));
    }
    for (const control of answer?.controls ?? []) this.owe(flow, control);
    if (answer?.state === 'denied' && requested && flow.owed[question.mode]) {
      // An operator who is told of the denial is owed nothing more. Any other still counts on the run to stop.
      const told = effects.some(({ update, accepted }) => update === question.mode && !accepted);
      const stops = question.mode === 'abort' && !told;
      flow.owed = { ...flow.owed, [question.mode]: undefined, ...(stops && { stop: 'safe point' }) };
    }
    if (state.position.mode !== 'upgrade') flow.owed = {};
  }

  private checkStep({ command: { step, call }, owed }, before): void {
    if (call.position.mode !== 'upgrade' || step.id === 'release') return;
    demand(!owed.abort, 'No forward write follows an accepted abort.');
    demand(!owed.rollback, 'No forward write follows an accepted rollback.');
    const continues = before.position.step === step.id && before.effort.begun;
    const atSafePoint = step.id !== 'install' && !(step.id === 'scale-down' && continues);
    demand(!atSafePoint || !(owed.stop || owed.pause), 'A run that was told to stop passes no safe point.');
  }

  private checkEnding({ command: { ending }, state, untold }): void {
    if (ending.outcome === 'superseded') {
      demand(untold.length === 0, 'A displaced workflow hands over every control.');
    } else if (!(state.cancelled && ending.message.includes('keeps its lock: pawl resume'))) {
      demand(!this.lock && this.cluster.up, 'No finished run keeps a lock or leaves a provider scaled down.');
      const version = { done: 'new', rolledBack: 'old' }[ending.outcome] ?? this.cluster.version;
      demand(this.cluster.version === version, 'The outcome is true.');
    }
  }

  /** Equal for two worlds that have the same future. Turns only ever rise, so their order is all that counts. */
  key(): string {
    const { lock, straggler } = this;
    const late = straggler?.command.call;
    return JSON.stringify([
      [this.cluster, this.released, this.owedByLock, this.mail],
      lock && [lock.epoch, lock.position, viewKey(lock.view), lock.handedOver],
      late && [commandKey(straggler.command), straggler.sent, late.lockRef.epoch, lock?.attempt[0] > late.turn],
      late && this.lastWriter[1] > late.turn,
      this.flows.map(({ state, command, owed, untold, sent }) =>
        command.type === 'end' ? 0 : [stateKey(state), commandKey(command), owed, untold, sent],
      ),
    ]);
  }
}

function viewKey({ phase, pending, blocked, waiting }) {
  return [phase, pending, blocked && (blocked.awaitsVerdict ?? 0), Boolean(waiting)];
}

/** So that a transition which changed its argument would throw. */
function frozen(state) {
  for (const part of [state.view, state.effort, state.position, state.requests, state.unrecorded]) Object.freeze(part);
  return Object.freeze(state);
}

/** A state or a command never changes, and is part of many worlds. */
function cached(keyOf) {
  const keys = new WeakMap();
  return (value) =>
    keys.get(value) ?? keys.set(value, JSON.stringify(keyOf(value)).replaceAll(/null|"/g, '')).get(value);
}

const stateKey = cached(
  ({ view, position, effort, afterFailure, requests, unrecorded, resumed, recheck, cancelled }) => [
    [viewKey(view), position, effort.begun, effort.triedMs >= DEADLINE_MS, afterFailure, effort.sleep],
    [requests.map((each) => [each.mode, each.cancel, each.update, each.asked && each.asked.triedMs >= DEADLINE_MS])],
    [unrecorded, resumed || 0, recheck || 0, cancelled],
  ],
);

const commandKey = cached(({ type, call, question, requested, after, orUntil }) => {
  const sent = call && [call.position, viewKey(call.view), call.unrecorded, call.afterFailure];
  return [type, sent, question?.mode, requested, after?.type, orUntil];
});
