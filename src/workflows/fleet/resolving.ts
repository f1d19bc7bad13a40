import { condition, workflowInfo } from '@temporalio/workflow';
import { refused } from '../../api/endings.js';
import { type Cause, cause } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import { reason, say } from '../../api/reasons.js';
import type { Ending } from '../../api/run.js';
import { forFleet } from '../../fleet/advice.js';
import {
  type Address,
  type FoundWorkload,
  MOST_FOUND,
  type ResolvedFleet,
  type SearchAnswer,
  type WorkloadSelector,
} from '../../fleet/state.js';
import { activities, refusedBy } from '../shell/calls.js';
import { activitiesFor, CALLS_AT_ONCE, callsFor, faultOf } from './calls.js';
import type { Fleet } from './fleet.js';
import type { Member } from './members.js';

const MOST_CAUSES = 20;

/** Checks the input, and finds each wave's clusters. `found` are the workload clusters that the waves' labels match. */
export async function resolve(fleet: Fleet, input: unknown, found?: FoundWorkload[]): Promise<Ending | undefined> {
  const answer = await activities("Find the waves' clusters", 0)
    .resolveFleet(input, found, workflowInfo().startTime.toISOString())
    .catch(refusedBy);
  if ('searchAttributes' in answer) {
    Object.assign(fleet.data, { remindMs: answer.remindMs, searchAttributes: answer.searchAttributes });
  }
  if (answer.kind === 'refused') return refused(migrated(answer).causes.map(forFleet));
  fleet.data.settings = answer.settings;
  const { requester, requestedBy, reason } = answer.settings;
  Object.assign(fleet.view, { requester, requestedBy: requester?.name ?? requestedBy, reason });
  if (answer.search && !found) return select(fleet, input, answer.search);
  for (const [wave, { members, ...settings }] of answer.waves.entries()) {
    fleet.data.waves.push(settings);
    const { stage } = settings;
    fleet.members.push(...members.map((address): Member => ({ ...address, wave, stage, state: 'unplanned' })));
  }
  fleet.setPhase('planning');
  return undefined;
}

/** Asks each management cluster for its workload clusters, on the task queue of the worker that serves it. */
async function select(
  fleet: Fleet,
  input: unknown,
  { selectors, clusters }: NonNullable<ResolvedFleet['search']>,
): Promise<Ending | undefined> {
  fleet.waitOn(reason('fleet/listing', "the management clusters' lists of workload clusters"));
  const all: SearchAnswer = { found: [], faults: [] };
  const calls = callsFor(clusters);
  while (calls.length > 0 && all.found.length <= MOST_FOUND) {
    const answers = await Promise.race([
      Promise.all(calls.splice(0, CALLS_AT_ONCE).map((batch) => search(fleet, batch, selectors))),
      condition(() => fleet.aborted !== undefined).then(() => []),
    ]);
    if (fleet.aborted) return { outcome: 'aborted', message: `${fleet.aborted} Nothing was changed.` };
    all.found.push(...answers.flatMap(({ found }) => found));
    all.faults.push(...answers.flatMap(({ faults }) => faults));
  }
  const causes = objectionsTo(all);
  return causes.length > 0 ? refused(causes) : resolve(fleet, input, all.found);
}

function search(fleet: Fleet, batch: Address[], selectors: WorkloadSelector[]): Promise<SearchAnswer> {
  const [first] = batch as [Address];
  const clusters = batch.map(({ cluster }) => cluster);
  const whom = batch.length > 1 ? `${first.cluster} and ${batch.length - 1} more` : first.cluster;
  return activitiesFor(fleet, first, 'List the workload clusters of', whom)
    .findWorkloads({ run: fleet.view.run, clusters, selectors })
    .catch((error: unknown) => {
      const reason = faultOf(error, fleet, first);
      return { found: [], faults: clusters.map((cluster) => ({ cluster, reason })) };
    });
}

/** No failure budget covers a management cluster that does not answer: it may hold the canaries, or half the fleet. */
function objectionsTo({ found, faults }: SearchAnswer): Cause[] {
  const causes = faults
    .slice(0, MOST_CAUSES)
    .map(({ cluster, reason: error }) =>
      cause(
        'unreachable/management-cluster',
        say`The workload clusters of "${{ cluster }}" cannot be listed: ${{ error }}`,
        'Fix that, or name it in "except" of each wave that looks there, and start again.',
      ),
    );
  if (found.length <= MOST_FOUND) return causes;
  const message = say`The waves' labels match more than ${{ limit: MOST_FOUND }} workload clusters.`;
  return [...causes, cause('limit/workload-clusters', message, 'Narrow them, or split the fleet.')];
}
