/** What a kind of upgrade needs to add its part to a cluster's report. */
import { messageOf, PermanentError, Refusal } from '../api/errors.js';
import type { ClusterReport, ComponentReport, Lifetime, OpenRun, ReportClusterInput } from '../api/report.js';
import { isVersion } from '../lib/kubernetes-versions.js';
import { endOfLife, isPastEndOfLife, type Tables } from '../releases/support.js';
import type { Lock, LockTable } from './lock/table.js';
import type { PlanContext } from './operation.js';

export interface ReportContext extends PlanContext {
  table: LockTable;
  now: Date;
  /** The cluster's own version. */
  kubernetes: string;
  /** What the kinds before this one have found. */
  components: ComponentReport[];
}

export type ReportPart = Partial<Pick<ClusterReport, 'components' | 'workloads' | 'faults' | 'more' | 'v1beta1'>>;

/** Reads only. */
export type Reporter = (context: ReportContext, input: ReportClusterInput) => Promise<ReportPart>;

export function lifetimeOf(tables: Tables, version: string | undefined, now: Date): Lifetime {
  if (!isVersion(version) || !endOfLife(tables, version)) return { version };
  return { version, endOfLife: endOfLife(tables, version), pastEndOfLife: isPastEndOfLife(tables, version, now) };
}

export function openRunOf(lock: Lock | undefined): OpenRun | undefined {
  if (!lock) return undefined;
  const { run, type, phase, since } = lock.view;
  return { run, type, phase, since };
}

/** An error with its way out, as text. */
export function faultText(error: unknown): string {
  if (error instanceof Refusal) return error.causes.map(({ message, remedy }) => `${message} ${remedy}`).join(' ');
  return [messageOf(error), error instanceof PermanentError && error.blockage.remedy].filter(Boolean).join(' ');
}
