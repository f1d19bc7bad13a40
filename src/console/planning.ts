/** The answers of the routes that plan. It has only types, as api.ts has. */
import type { Route } from '../api/route.js';
import type { JsonObject } from '../lib/json.js';

export interface FoundRoute extends Route {
  /** False with no Temporal server, where the console can neither plan nor start a fleet. */
  runsFleets: boolean;
}

export interface RunRequest {
  type: string;
  /** Without `signed`. */
  input: JsonObject;
  /** It has stopped with its lock, so a new plan has to supersede it. */
  stopped: boolean;
}
