import type { FastifyRequest } from 'fastify';
import type { Runs } from '../service/runs/index.js';
import type { Access } from './access.js';
import type { Role } from './api.js';
import type { Settings } from './config.js';

/** What the routes under `/api/` are given. */
export interface Context {
  runs: Runs;
  settings: Settings;
  /** Refuses a request with no login, and one whose sender has `role` on no cluster at all. */
  accessOf(request: FastifyRequest, role: Role): Promise<Access>;
}
