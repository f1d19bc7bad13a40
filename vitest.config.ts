import { defineConfig } from 'vitest/config';

const slow = process.env.PAWL_SLOW_TESTS === '1';

export default defineConfig({
  test: {
    include: [slow ? 'test/**/*.slow.test.ts' : 'test/**/*.test.ts'],
    // `npm run test:real` and `npm run test:slow` run those, which take a minute or more each.
    exclude: ['test/real/**', ...(slow ? [] : ['**/*.slow.test.ts'])],
    globalSetup: ['test/support/bundle.ts'],
    // A cluster test file runs a whole control plane, but also waits a lot: three at once keep two cores busy.
    maxWorkers: 3,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
