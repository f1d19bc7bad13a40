import type { Logger } from 'pino';
import type { Clusters } from '../config/clusters.js';
import type { Operation, Step } from '../run/operation.js';

export interface Dependencies {
  clusters: Clusters;
  log: Logger;
  /** Those of `PawlCluster` and `PawlPhase` that the Temporal server knows; setting any other would wedge a run. */
  searchAttributes: string[];
}

/** What a domain adds to the worker. Each step becomes an activity of that name. */
export interface Domain {
  operations: Operation[];
  steps: Record<string, Step<never, never>>;
}
