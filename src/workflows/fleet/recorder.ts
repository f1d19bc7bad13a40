import { condition, patched } from '@temporalio/workflow';
import type { FleetRecord } from '../../api/fleet-record.js';
import type { Ending } from '../../api/run.js';
import type { Address } from '../../fleet/state.js';
import { activities, reasonOf } from '../frame/calls.js';
import { callsFor } from './calls.js';
import type { Fleet } from './fleet.js';
import { describeCounts } from './members.js';

/**
 * Keeps the fleet's record in the management clusters on which it has had a run, where it outlives the workflow. Each
 * write has all of it, so a cluster that misses one catches up with the next.
 */
export class Recorder {
  constructor(private readonly fleet: Fleet) {
    fleet.beforeWaiting = () => this.keepUp();
  }

  /** Holds up nothing: a cluster that is down must not delay a pause. */
  private keepUp(): void {
    const { fleet } = this;
    if (!fleet.data.unrecorded || fleet.recording || fleet.result || !this.isDue()) return;
    fleet.data.unrecorded = false;
    fleet.recording = true;
    void this.write().then(() => {
      fleet.recording = false;
      this.keepUp();
    });
  }

  isDue(): boolean {
    return this.homes().length > 0 && patched('fleet-record');
  }

  async close(ending: Ending): Promise<Ending> {
    this.fleet.finish({ causes: [], ...ending });
    await condition(() => !this.fleet.recording);
    const [first, ...more] = await this.write();
    if (!first) return ending;
    const others = more.length > 0 ? ` Nor is it in ${more.length} more.` : '';
    return { ...ending, message: `${ending.message}\nThis end is not on record in ${first}${others}` };
  }

  private homes(): Address[] {
    const begun = this.fleet.members.filter(({ run, foreign, changed }) => changed || (run && !foreign));
    return [...new Map(begun.map(({ cluster, taskQueue }) => [cluster, { cluster, taskQueue }])).values()];
  }

  private async write(): Promise<string[]> {
    const { fleet } = this;
    const record: FleetRecord = {
      ...fleet.journal,
      view: { ...fleet.view, type: 'upgradeFleet', next: [], approvals: undefined, controls: undefined },
      summary: fleet.data.waves.map(
        (wave) => `Wave ${wave.name} (${fleet.upgradeOf(wave).type}): ${describeCounts(fleet.membersOf(wave))}`,
      ),
      input: fleet.settings.signedInput,
    };
    const calls = callsFor(this.homes()).map((batch) => {
      const clusters = batch.map(({ cluster }) => cluster);
      const taskQueue = batch[0]?.taskQueue;
      return activities(
        "Write the fleet's record",
        undefined,
        taskQueue ? { taskQueue, scheduleToStartTimeout: '30s' } : {},
      )
        .recordFleet(clusters, record)
        .catch((error: unknown) => clusters.map((cluster) => `${cluster}: ${reasonOf(error)}`));
    });
    return (await Promise.all(calls)).flat();
  }
}
