import type { Plan } from '../api/run.js';
import type { PlanContext } from '../run/operation.js';
import type { Resolution } from './state.js';

export interface NarrowContext<Request> extends PlanContext {
  /** The versions that earlier clusters have settled. */
  settled: Resolution[];
  /** Reads only. Throws a Refusal where there is nothing to plan. */
  plan<Details>(request: Request): Promise<Plan<Details>>;
}

/** A fleet's request, as it applies to one cluster. */
export interface Narrowed<Request> {
  /** With exact versions, and its plan. Absent where nothing of the request applies. */
  exact?: { request: Request; plan: Plan };
  installed?: string;
  resolved?: Resolution[];
  notes?: string[];
  lacks?: string[];
}
