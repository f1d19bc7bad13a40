/**
 * Keeps the fleet's record in the management clusters on which it has had a run, where it outlives the workflow. Each
 * write has all of it, so a cluster that misses one catches up with the next. The clusters of earlier waves get only the end.
 */
import { condition, patched } from '@temporalio/workflow';
import type { FleetRecord } from '../../api/fleet-record.js';
import type { Ending } from '../../api/run.js';
import type { Address } from '../../fleet/state.js';
import { grouped } from '../../lib/grouped.js';
import { activities, reasonOf } from '../shell/calls.js';
import { CALLS_AT_ONCE, callsFor } from './calls.js';
import type { Fleet, Wave } from './fleet.js';
import { describeCounts, type Member } from './members.js';

/** With more waves than this, the record has a line for each stage. */
const MOST_LINES = 100;

/** Holds up nothing: a cluster that is down must not delay a pause. */
export function keepRecord(fleet: Fleet): void {
  if (fleet.recording || fleet.result) return;
  const begun = fleet.members.filter(hasBegun);
  const latest = begun.at(-1)?.wave;
  const known = new Set(begun.filter(({ recorded }) => recorded).map(({ cluster }) => cluster));
  const due = begun.filter(({ cluster, wave }) => !known.has(cluster) || (fleet.data.unrecorded && wave === latest));
  if (due.length === 0 || !hasRecord(fleet)) return;
  for (const member of due) member.recorded = true;
  fleet.data.unrecorded = false;
  fleet.recording = true;
  void write(fleet, due).then(() => {
    fleet.recording = false;
    keepRecord(fleet);
  });
}

export function hasRecord(fleet: Fleet): boolean {
  return fleet.members.some(hasBegun) && patched('fleet-record');
}

export async function closeRecord(fleet: Fleet, ending: Ending): Promise<Ending> {
  fleet.result = { causes: [], ...ending };
  fleet.finish(ending.outcome);
  await condition(() => !fleet.recording);
  const [first, ...more] = await write(fleet, fleet.members.filter(hasBegun));
  if (!first) return ending;
  const others = more.length > 0 ? ` The same goes for ${more.length} more.` : '';
  return { ...ending, message: `${ending.message}\nThis result could not be recorded in ${first}${others}` };
}

async function write(fleet: Fleet, members: Member[]): Promise<string[]> {
  const record: FleetRecord = {
    ...fleet.journal,
    view: { ...fleet.view, type: 'upgradeFleet', next: [], approvals: undefined, controls: undefined },
    ending: fleet.result?.message,
    summary: summaryOf(fleet),
    input: fleet.settings.signedInput,
  };
  const homes = new Map(members.map(({ cluster, taskQueue }) => [cluster, { cluster, taskQueue }]));
  const calls = callsFor([...homes.values()]);
  const faults: string[] = [];
  // The end does not wait for the rest of an earlier write.
  while (calls.length > 0 && record.view.outcome === fleet.view.outcome) {
    const answers = await Promise.all(calls.splice(0, CALLS_AT_ONCE).map((batch) => send(batch, record)));
    faults.push(...answers.flat());
  }
  return faults;
}

function summaryOf(fleet: Fleet): string[] {
  const { waves } = fleet.data;
  const titleOf = ({ name, stage }: Wave) => (waves.length > MOST_LINES ? `Stage ${stage}` : `Wave ${name}`);
  return [...grouped(waves, (wave) => `${titleOf(wave)} (${fleet.upgradeOf(wave).type})`)].map(
    ([title, own]) => `${title}: ${describeCounts(own.flatMap((wave) => fleet.membersOf(wave)))}`,
  );
}

function hasBegun({ begun, changed, run, foreign }: Member): boolean {
  return Boolean(begun || changed || (run && !foreign));
}

function send(batch: Address[], record: FleetRecord): Promise<string[]> {
  const clusters = batch.map(({ cluster }) => cluster);
  const taskQueue = batch[0]?.taskQueue;
  const options = taskQueue ? { taskQueue, scheduleToStartTimeout: 30_000 } : {};
  return activities("Write the fleet's record", undefined, options)
    .recordFleet(clusters, record)
    .catch((error: unknown) => clusters.map((cluster) => `${cluster}: ${reasonOf(error)}`));
}
