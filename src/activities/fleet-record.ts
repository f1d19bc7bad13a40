import { Context } from '@temporalio/activity';
import { messageOf } from '../api/errors.js';
import type { FleetRecord } from '../api/fleet-record.js';
import { concurrently } from '../kube/concurrently.js';
import { withDeadline } from '../lib/deadline.js';
import { writeFleetRecord } from '../run/record/fleet.js';
import { onCluster } from './boundary.js';
import type { Dependencies } from './dependencies.js';

const ANSWER_MS = 10_000;
const WRITTEN_AT_ONCE = 16;
const ATTEMPTS = 2;

export function fleetRecordActivities(dependencies: Dependencies) {
  return {
    /** Returns the clusters that have not taken it, each with the reason. */
    async recordFleet(clusters: string[], record: FleetRecord): Promise<string[]> {
      const isLast = Context.current().info.attempt >= ATTEMPTS;
      const write = (cluster: string) =>
        onCluster<string[]>(
          dependencies,
          { cluster, run: record.view.run },
          ({ kube, signal }) =>
            withDeadline({ ms: ANSWER_MS, late: 'It does not answer.', signal }, (limited) =>
              writeFleetRecord(kube.withSignal(limited), record).then(() => []),
            ),
          (error) => [`${cluster}: ${messageOf(error)}`],
        );
      const faults = (await concurrently(clusters, write, WRITTEN_AT_ONCE)).flat();
      if (faults.length > 0 && !isLast) throw new Error(faults[0]);
      return faults;
    },
  };
}
