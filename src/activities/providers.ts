import type { Survey } from '../api/providers.js';
import type { Dependencies, Domain } from './dependencies.js';

export const providers = { operations: [], steps: {} } satisfies Domain;

export function surveyActivities(_dependencies: Dependencies) {
  return {
    async surveyProviders(_input: unknown): Promise<Survey> {
      throw new Error('Planning is not implemented.');
    },
  };
}
