import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

/** Bundling at start-up would cost every command two seconds and 100 MB. */
const { code } = await bundleWorkflowCode({
  workflowsPath: fileURLToPath(new URL('../src/workflows/index.ts', import.meta.url)),
  workflowInterceptorModules: [fileURLToPath(new URL('../src/workflows/interceptors.ts', import.meta.url))],
  logger: new DefaultLogger('WARN'),
  // Stack traces need only the lines, and a worker keeps several copies of the map.
  webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-cheap-module-source-map' }),
});
await writeFile(new URL('../dist/workflow-bundle.js', import.meta.url), code);
