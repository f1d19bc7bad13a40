/**
 * Every order in which the requests of a few actors can reach the API server. An actor is the shipped code, so it cannot be
 * copied: it is run again with the answers that it has had, up to its next request. One that gets no further turn has
 * crashed, perhaps with its last write still under way, so each state is also one in which any of them may be dead.
 */
import { vi } from 'vitest';
import { giveBack, takeLock } from '../../../../src/run/lock/contest.js';
import { readLockTable, readScope, scopesOverlap } from '../../../../src/run/lock/table.js';
import { findHolder, raiseEpoch } from '../../../../src/run/lock/takeover.js';
import { type Actor, endOf, enter, lockOf, type Told } from './actors.js';
import { clientOf, liveClient, type Objects, type Request, serve } from './api.js';

export const [ALL, A, B] = ['cluster', 'workload.team.a', 'workload.team.b'];

export interface Scenario {
  actors: Actor[];
  /** The ConfigMaps that are there at first. */
  objects?: object[];
  /** Runs that must be open, or else finished, whatever happens. */
  kept?: string[];
  /** Nothing keeps all the contenders out. */
  someoneWins?: boolean;
}

/** Plants a fault in the protocol, by changing what it sends or sees. */
export interface Fault {
  request?(request: Request): Request;
  value?(value, request: Request): unknown;
}

/** An actor after some answers. */
interface Point {
  /** Once it has ended, the way there no longer matters. */
  id: number | string;
  answers: unknown[];
  told: Told;
  request?: Request;
  error?: unknown;
  next: Map<string, Point>;
}

function replay(actor: Actor, answers: unknown[], id: number): Promise<Point> {
  return new Promise((resolve) => {
    const told = {};
    const stop = (end) => resolve({ id, answers, told: { ...told }, next: new Map(), ...end });
    let asked = 0;
    const kube = clientOf(async (request) =>
      asked < answers.length ? answers[asked++] : new Promise(() => stop({ request })),
    );
    actor(kube, told).then(
      () => stop({ id: JSON.stringify(told) }),
      (error) => stop({ error }),
    );
  });
}

/** With every worker dead, each lock can be adopted or removed, and after that anyone can have a lock. */
async function hasWayOut(objects: Objects, scope: string): Promise<boolean> {
  const { kube } = liveClient(objects);
  for (let round = 0; round < 4; round++) {
    const [holder] = (await readLockTable(kube)).locks;
    if (!holder) break;
    if (holder.unconfirmed) {
      await giveBack(kube, holder);
      continue;
    }
    const table = await readLockTable(kube, holder.scope);
    const adopt = { run: holder.run };
    if ((await findHolder(kube, table, holder.type, holder.scope, { adopt })).run !== holder.run) return false;
    await raiseEpoch(kube, holder, { execution: 'rescuer' });
    const guard = await enter(kube, { ...holder, epoch: holder.epoch + 1 }, 2);
    await guard.unlock(endOf(holder), new Set());
  }
  await takeLock(kube, lockOf('next', scope), { before: await readLockTable(kube, scope) });
  return true;
}

/** What the guards and the readers make of the objects, and the promises that these break by themselves. */
async function judge(objects: Objects, kept: string[]) {
  const { kube, state } = liveClient(objects);
  const tables = await Promise.all([ALL, A, B].map((scope) => readScope(kube, scope)));
  const locks = tables.flatMap((each) => each.locks).filter((each) => !each.unconfirmed);
  const finished = tables.flatMap((each) => each.finished);
  const listed = await readLockTable(kube);
  const runsOf = (...lists) => lists.flat().flatMap((each) => (each.unconfirmed ? [] : each.run));
  const known = runsOf(locks, finished).sort();
  const broken = [];
  const collide = (a, b) => a !== b && (a.alone || scopesOverlap(a.scope, b.scope));
  if (locks.some((a) => locks.some((b) => collide(a, b)))) broken.push('Two runs never hold one scope.');
  if (kept.some((run) => !known.includes(run))) broken.push('No run is lost.');
  if (new Set(known).size < known.length) broken.push('No run is there twice.');
  if (String(runsOf(listed.locks, listed.finished).sort()) !== String(known)) broken.push('A list shows every run.');
  if (state.objects !== objects) broken.push('A reader writes nothing.');
  const { 'pawl-claims': root, ...sheets } = objects;
  const hasLock = ({ object }) => Object.keys(object?.data ?? {}).some((key) => key.startsWith('claim.'));
  if (root?.object.data.format !== '2' && Object.values(sheets).some(hasLock))
    broken.push('An older pawl refuses a cluster with a lock that it cannot see.');
  const ways = await Promise.all([ALL, A].map((scope) => hasWayOut(objects, scope).catch(() => false)));
  if (ways.includes(false)) broken.push('A crash leaves no dead end.');
  return { objects, locks, finished, broken, listed };
}

function brokenBy({ world, points, late }, scenario: Scenario): string[] {
  const broken = [...world.broken];
  const isFinished = (run) => world.finished.some((each) => each.run === run);
  for (const { told, error } of points) {
    const lock = world.locks.find(({ run }) => run === told.holds);
    if (error) broken.push(`No attempt fails: ${error.message}`);
    if (told.holds && !lock && !isFinished(told.holds)) broken.push('A run that has begun keeps its lock.');
    const isNews = ({ run, scope }) => scopesOverlap(scope, lock.scope) && !told.knew.includes(run);
    if (lock && told.knew && world.finished.some(isNews)) broken.push('A plan is not older than the last run.');
    if (told.ended && world.locks.some(({ run }) => run === told.ended)) broken.push('A run that has ended stays so.');
    if (late && told.guard === 'passed') broken.push('A displaced worker cannot write.');
  }
  if (points.some(({ request }) => request)) return broken;
  if (scenario.someoneWins && !points.some(({ told }) => told.won)) broken.push('One of the contenders wins.');
  if (world.listed.locks.some(({ unconfirmed }) => unconfirmed)) broken.push('A loser leaves no lock.');
  return broken;
}

/** Gives, for each promise that can be broken, a shortest way there. */
export async function explore(scenario: Scenario, fault: Fault = {}) {
  vi.useFakeTimers({ toFake: ['Date', 'performance'], now: Date.parse('2027-01-10T00:00:00Z') });
  try {
    return await search(scenario, fault);
  } finally {
    vi.useRealTimers();
  }
}

async function search(scenario: Scenario, fault: Fault) {
  const { actors, objects = [], kept = [] } = scenario;
  let ids = 0;
  const worlds = new Map();
  const worldOf = async (objects: Objects) => {
    const key = JSON.stringify(Object.entries(objects).sort(([a], [b]) => (a < b ? -1 : 1)));
    if (!worlds.has(key)) worlds.set(key, { id: ids++, moves: new Map(), ...(await judge(objects, kept)) });
    return worlds.get(key);
  };
  const move = async (world, point: Point, actor: Actor) => {
    const request = fault.request?.(structuredClone(point.request)) ?? point.request;
    const { objects, answer } = serve(world.objects, request);
    if (fault.value && answer.value) answer.value = fault.value(structuredClone(answer.value), request);
    const key = JSON.stringify(answer);
    if (!point.next.has(key)) point.next.set(key, await replay(actor, [...point.answers, answer], ids++));
    const name = `${actor.title}: ${request.verb} ${request.name ?? ''} ${answer.status ?? ''}`.trim();
    const made = {
      name,
      point: point.next.get(key),
      world: objects === world.objects ? world : await worldOf(objects),
    };
    world.moves.set(point, made);
    return made;
  };

  const { kube, state } = liveClient({});
  for (const object of objects) await kube.create(object);
  const points = await Promise.all(actors.map((actor) => replay(actor, [], ids++)));
  const queue = [{ world: await worldOf(state.objects), points, late: false }];
  const seen = new Set<string>();
  const violations: Record<string, string[]> = {};
  for (const node of queue) {
    const broken = brokenBy(node, scenario);
    for (const promise of broken) violations[promise] ??= traceOf(node);
    if (broken.length > 0) continue;
    for (const [index, point] of node.points.entries()) {
      if (!point.request) continue;
      const made = node.world.moves.get(point) ?? (await move(node.world, point, actors[index]));
      // Whoever displaces a worker outwaits the looks that it has begun, so only a later one counts.
      const looks = point.told.guard === 'looking' && point.answers.length === 0;
      const late = looks ? node.points.some(({ told }) => told.raised || told.ended || told.won) : node.late;
      const points = node.points.with(index, made.point);
      const key = `${made.world.id} ${late} ${points.map(({ id }) => id)}`;
      if (seen.has(key)) continue;
      seen.add(key);
      queue.push({ world: made.world, points, late, from: node, name: made.name });
    }
  }
  return { states: seen.size, violations };
}

function traceOf({ from, name }): string[] {
  return from ? [...traceOf(from), name] : [];
}
