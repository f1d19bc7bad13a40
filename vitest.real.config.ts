import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/real/*.test.ts'],
    globalSetup: ['test/support/bundle.ts'],
    // The real controllers mostly wait, for Leases and between their moves.
    maxWorkers: 3,
    maxConcurrency: 16,
    testTimeout: 1_800_000,
    hookTimeout: 1_800_000,
    reporters: ['verbose'],
  },
});
