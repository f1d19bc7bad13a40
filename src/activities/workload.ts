import type { Domain } from './dependencies.js';

export const workload = { operations: [], steps: {} } satisfies Domain;
