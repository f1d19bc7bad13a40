import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Bundles the workflows once for a whole test run; workers find the bundle through PAWL_WORKFLOW_BUNDLE. */
export default async function bundleOnce() {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const dir = await mkdtemp(join(tmpdir(), 'pawl-bundle-'));
  const { code } = await bundleWorkflowCode({
    workflowsPath: fileURLToPath(new URL('../../src/workflows/index.ts', import.meta.url)),
    workflowInterceptorModules: [fileURLToPath(new URL('../../src/workflows/interceptors.ts', import.meta.url))],
    logger: new DefaultLogger('WARN'),
  });
  process.env.PAWL_WORKFLOW_BUNDLE = join(dir, 'workflow-bundle.js');
  await writeFile(process.env.PAWL_WORKFLOW_BUNDLE, code);
  return () => rm(dir, { recursive: true, force: true });
}
