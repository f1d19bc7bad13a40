import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { dig } from '../src/lib/json.js';
import { inPackage } from '../src/lib/package.js';

/** The workflows as they are shipped, which is also how the tests run them. */
export async function bundleWorkflows(): Promise<string> {
  const { code } = await bundleWorkflowCode({
    workflowsPath: inPackage('src/workflows/index.ts'),
    workflowInterceptorModules: [inPackage('src/workflows/interceptors.ts')],
    logger: new DefaultLogger('WARN'),
    webpackConfigHook(config) {
      // For the SDK's es2017, each `{ ...object }` becomes a helper that is many times slower.
      for (const rule of config.module?.rules ?? []) {
        const jsc = dig(rule, 'use', 'options', 'jsc');
        if (jsc) Object.assign(jsc, { target: 'es2020' });
      }
      // Stack traces need only the lines, and a worker keeps several copies of the map.
      return { ...config, devtool: 'inline-nosources-cheap-module-source-map' };
    },
  });
  return code;
}
