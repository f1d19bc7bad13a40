import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { type Cause, messageOf } from '../api/errors.js';
import type { FleetRecord } from '../api/fleet-record.js';
import { parseInput } from '../api/parse.js';
import type { RunType } from '../api/run.js';
import { describeForFleet } from '../fleet/advice.js';
import { parseFleet, upgradesOf } from '../fleet/input.js';
import { selectClusters } from '../fleet/report/read.js';
import { findWorkloads } from '../fleet/selection.js';
import { onceSettled } from '../fleet/settling.js';
import {
  type FoundWorkload,
  type HealthRequest,
  type MemberSurvey,
  MOST_FOUND,
  type ResolveAnswer,
  type SearchAnswer,
  type SearchRequest,
  type SurveyRequest,
  type WaveGateRequest,
} from '../fleet/state.js';
import { refusedFor, surveyMember } from '../fleet/survey.js';
import { resolveWaves } from '../fleet/waves.js';
import { concurrently } from '../kube/concurrently.js';
import { withDeadline } from '../lib/deadline.js';
import { digestOf } from '../releases/digest.js';
import { verifiedRequester } from '../run/approvals.js';
import { clusterUid } from '../run/home.js';
import { assertKnownWaivers } from '../run/plan/planning.js';
import { sharingReads } from '../run/plan/shared-reads.js';
import { writeFleetRecord } from '../run/record/record.js';
import { operationOf } from '../upgrades/loaded.js';
import { type Dependencies, onCluster, workerSettingsOf } from './boundary.js';
import { causesOf, orRefused } from './failures.js';
import { assertNoOpenFleetOfName, isFromItsSchedule, watchRun } from './other-workflows.js';
import { assertWaveGates, passWaveGate } from './wave-gates.js';

const HEALTH_POLL_MS = 1000;
const LONGEST_KEPT_INPUT = 40_000;
const MOST_FAULTS = 5;
const SEARCHING = { atOnce: 8, attempts: 3 };
const RECORDING = { atOnce: 16, attempts: 2, ms: 10_000 };

/** `taskQueue` is that of the worker which serves the cluster, where that is another. */
export type CheckedRequest = { causes: Cause[]; taskQueue?: string };

const lastingFaultOf = (error: unknown) => causesOf(error)?.map(describeForFleet).join(' ');

export function fleetActivities(dependencies: Dependencies) {
  const { clusters } = dependencies;

  async function resolve(written: unknown, found?: FoundWorkload[], startedAt?: string) {
    const input = parseFleet(written, 'the input');
    for (const { type, waive = [] } of upgradesOf(input)) assertKnownWaivers(operationOf(type), waive as string[]);
    const fleet = resolveWaves(input, await clusters.list(), found);
    if (!found) await assertWaveGates(dependencies, fleet.waves);
    if (!found && startedAt) await assertNoOpenFleetOfName(input, startedAt);
    const requester = await verifiedRequester(
      clusters.config.console,
      'upgradeFleet',
      input,
      startedAt,
      isFromItsSchedule,
    );
    const isKept = requester && JSON.stringify(input).length <= LONGEST_KEPT_INPUT;
    const signedInput = isKept ? { ...input, signed: undefined } : undefined;
    return { ...fleet, settings: { ...fleet.settings, requester, signedInput } };
  }

  async function taskQueueOf(type: RunType, written: unknown): Promise<string | undefined> {
    const operation = operationOf(type);
    const { cluster, waive = [] } = parseInput(operation.input, written, 'the input');
    assertKnownWaivers(operation, waive);
    return (await selectClusters(clusters, { cluster })).clusters[0]?.taskQueue;
  }

  return {
    watchRun,
    passWaveGate: (request: WaveGateRequest) => passWaveGate(dependencies, request),

    /** `found` answers the `search` of an earlier call. */
    async resolveFleet(input: unknown, found?: FoundWorkload[], startedAt?: string): Promise<ResolveAnswer> {
      const answer = await orRefused(() => resolve(input, found, startedAt));
      return { kind: 'resolved', ...answer, ...workerSettingsOf(dependencies) };
    },

    /** An activity, because workflow code has no `node:crypto`. */
    async digestFleet(request: string, members: string[]): Promise<string> {
      return digestOf([request, members]);
    },

    async checkRequest({ type, input }: { type: string; input: unknown }): Promise<CheckedRequest> {
      const answer = await orRefused(async () =>
        type === 'upgradeFleet' ? void (await resolve(input)) : taskQueueOf(type, input),
      );
      return typeof answer === 'object' ? { causes: answer.causes } : { causes: [], taskQueue: answer };
    },

    /** One list for each management cluster, however many waves and workload clusters there are. */
    async findWorkloads({ run, clusters: names, selectors }: SearchRequest): Promise<SearchAnswer> {
      const isLast = Context.current().info.attempt >= SEARCHING.attempts;
      const search = (cluster: string) =>
        onCluster<SearchAnswer>(
          dependencies,
          { cluster, run },
          async ({ kube }) => ({ found: await findWorkloads(kube, cluster, selectors), faults: [] }),
          (error) => {
            // In the end, say which clusters do not answer rather than fail for them all.
            const reason = lastingFaultOf(error) ?? (isLast ? messageOf(error) : undefined);
            return reason === undefined ? undefined : { found: [], faults: [{ cluster, reason }] };
          },
        );
      const answers = await concurrently(names, search, SEARCHING.atOnce);
      return {
        found: answers.flatMap(({ found }) => found).slice(0, MOST_FOUND + 1),
        faults: answers.flatMap(({ faults }) => faults),
      };
    },

    async surveyMember(request: SurveyRequest): Promise<MemberSurvey> {
      const found = await onCluster(
        dependencies,
        { cluster: request.address.cluster, run: request.run },
        ({ session, kube: own, signal, progress, attempt }) => {
          const survey = async (isFirst: boolean) => {
            // Whoever looks again wants to see what has changed.
            const round = isFirst && attempt === 1 ? request.round : undefined;
            const kube = request.address.name ? sharingReads(own, round?.id) : own;
            const context = { session, kube, round, signal, progress, uid: await clusterUid(kube) };
            return surveyMember(operationOf(request.upgrade.type), context, request);
          };
          return onceSettled(survey, request, signal);
        },
        (error) => {
          const causes = causesOf(error);
          return causes && refusedFor(causes);
        },
      );
      return { ...found, signals: true };
    },

    /** Only a fault that outlasts the grace counts, an API server that does not answer included. */
    checkMember({ run, address, type, graceMs }: HealthRequest): Promise<{ fault?: string }> {
      return onCluster<{ fault?: string }>(
        dependencies,
        { cluster: address.cluster, run },
        async ({ kube, signal, elapsedMs }) => {
          for (; ; await sleep(Math.min(HEALTH_POLL_MS, graceMs), undefined, { signal })) {
            const faults = await operationOf(type)
              .faultsOf(kube, address)
              .catch((error: unknown) => [messageOf(error)]);
            signal.throwIfAborted();
            if (faults.length === 0) return {};
            if (elapsedMs() >= graceMs) return { fault: faults.slice(0, MOST_FAULTS).join(' ') };
          }
        },
        (error) => {
          const fault = lastingFaultOf(error);
          return fault === undefined ? undefined : { fault };
        },
      );
    },

    /** Returns the clusters that have not taken it, each with the reason. */
    async recordFleet(names: string[], record: FleetRecord): Promise<string[]> {
      const write = (cluster: string) =>
        onCluster<string[]>(
          dependencies,
          { cluster, run: record.view.run },
          ({ kube, signal }) =>
            withDeadline({ ms: RECORDING.ms, late: 'It does not answer.', signal }, (limited) =>
              writeFleetRecord(kube.withSignal(limited), record).then(() => []),
            ),
          (error) => [`${cluster}: ${messageOf(error)}`],
        );
      const faults = (await concurrently(names, write, RECORDING.atOnce)).flat();
      if (faults.length > 0 && Context.current().info.attempt < RECORDING.attempts) throw new Error(faults[0]);
      return faults;
    },
  };
}
