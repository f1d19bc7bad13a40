import type { Domain } from './dependencies.js';

export const constellation = { operations: [], steps: {} } satisfies Domain;
