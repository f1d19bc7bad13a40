import { Violation, World } from './world.js';

type Move = [name: string, make: (world: World) => unknown];

export interface Exploration {
  states: number;
  /** For each broken promise and each sequence of disturbances that breaks it, the first way there. */
  violations: { promise: string; disturbances: string[]; trace: string[] }[];
}

/** What happens by itself. */
function calmMoves(world: World): Move[] {
  const moves = world.live.map((index): Move => [describe(world, index), (next) => next.proceed(index)]);
  return world.straggler ? [...moves, ['the attempt that timed out arrives', (next) => next.landStraggler()]] : moves;
}

function disturbances(world: World): Move[] {
  const moves: Move[] = [];
  for (const index of world.live) {
    const { command } = world.flows[index];
    const add = (name: string, make: Move[1]) => moves.push([`${name} (${describe(world, index)})`, make]);
    for (const control of ['pause', 'resume', 'abort', 'rollback', 'cancel']) {
      add(control, (next) => next.control(index, control));
    }
    add('continue-as-new', (next) => next.proceed(index, true));
    add('workflow lost', (next) => next.lose(index));
    if (command.type === 'checkWindow') add('window closed', (next) => next.closeWindow(index));
    if (command.type === 'runStep' && command.step.id !== 'release') add('block', (next) => next.block(index));
    if (command.call?.maySleep && command.step.id !== 'release') add('sleep', (next) => next.sleep(index));
    if (!command.call) continue;
    add('outage', (next) => next.fail(index, 'not done'));
    add('outage past the deadline', (next) => next.fail(index, 'not done', true));
    add('lost reply', (next) => next.fail(index, 'done'));
    if (!world.straggler) add('time-out', (next) => next.fail(index, 'late'));
  }
  for (const action of world.flows.length === 1 ? [undefined, 'resume', 'pause', 'abort', 'rollback'] : []) {
    moves.push([`takeover (${action ?? 'the same request'})`, (next) => next.takeOver(action)]);
  }
  return moves;
}

function describe({ flows }: World, index: number): string {
  const { type, step } = flows[index].command;
  return `${'ABC'[index]} ${step?.id ?? type}`;
}

/** Lets all go well until nothing changes any more. Undefined where it meets a world that is in `known`. */
function settle(start: World, known = new Set<string>()): World | undefined {
  const world = start.copy();
  const path = new Set<string>();
  for (let key = world.key(); !path.has(key); key = world.key()) {
    if (known.has(key)) return undefined;
    path.add(key);
    known.add(key);
    for (const index of world.live) world.proceed(index);
  }
  return world;
}

const isHealthy = ({ cluster, lock }: World) => cluster.up && (!lock || lock.view.phase === 'paused');

/** The command is one that the run names; without a workflow, `pawl resume` takes the run over. */
function demandWayOut(start: World, known: Set<string>): void {
  const world = settle(start, known);
  if (!world || isHealthy(world)) return;
  const [index] = world.live;
  const { onFailure, reversible } = world.setting;
  const canGoBack = reversible && world.lock?.position.mode === 'upgrade' && world.lock.position.step !== 'release';
  if (index !== undefined && onFailure && canGoBack) {
    throw new Violation('A run with onFailure: rollback does not stay blocked where it can go back.');
  }
  const named = index === undefined ? ['resume'] : (world.lock.view.next.join().match(/(?<=pawl )\w+/g) ?? []);
  const heals = (control: string) => {
    const next = world.copy();
    return (index === undefined ? next.takeOver(control) : next.control(index, control)) && isHealthy(settle(next));
  };
  if (!named.some(heals)) throw new Violation('Once faults stop, one named command leads to a healthy cluster.');
}

/** Visits every state that up to `depth` disturbances lead to, at any moments and in any order. */
export function explore(setting, depth: number): Exploration {
  const seen = new Set<string>();
  const settled = new Set<string>();
  const violations = new Map();
  const visit = (from, [name, make]: Move, into) => {
    const node = { from, name, world: from.world.copy() };
    try {
      if (make(node.world) === false) return;
      const key = node.world.key();
      if (seen.has(key)) return;
      seen.add(key);
      demandWayOut(node.world, settled);
      into.push(node);
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      const trace = traceOf(node);
      const kinds = trace.flatMap((move) => /^(.+) \(/.exec(move)?.[1] ?? []);
      const key = `${error.message} ${kinds}`;
      if (!violations.has(key)) violations.set(key, { promise: error.message, disturbances: kinds, trace });
    }
  };
  let layer = [{ world: World.start(setting) }];
  for (let disturbed = 0; ; disturbed++) {
    for (const node of layer) for (const move of calmMoves(node.world)) visit(node, move, layer);
    if (disturbed === depth) return { states: seen.size, violations: [...violations.values()] };
    const next = [];
    for (const node of layer) for (const move of disturbances(node.world)) visit(node, move, next);
    layer = next;
  }
}

function traceOf({ from, name }): string[] {
  return from ? [...traceOf(from), name] : [];
}
