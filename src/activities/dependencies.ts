import type { Logger } from 'pino';
import type { WorkerSettings } from '../api/activities.js';
import { durationMs } from '../api/duration.js';
import type { Clusters } from '../config/clusters.js';

const DEFAULT_REMINDER = '1h';

export interface Dependencies {
  clusters: Clusters;
  log: Logger;
  /** Those of `PawlCluster` and `PawlPhase` that the Temporal server knows; setting any other would leave a run stuck. */
  searchAttributes: string[];
}

export function workerSettingsOf({ clusters, searchAttributes }: Dependencies): WorkerSettings {
  const { notifications } = clusters.config;
  return { remindMs: notifications && durationMs(notifications.remindEvery ?? DEFAULT_REMINDER), searchAttributes };
}
