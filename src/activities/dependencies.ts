import type { Logger } from 'pino';
import type { Clusters } from '../config/clusters.js';

export interface Dependencies {
  clusters: Clusters;
  log: Logger;
  /** Those of `PawlCluster` and `PawlPhase` that the Temporal server knows; setting any other would wedge a run. */
  searchAttributes: string[];
}
