import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Bundles the workflows once for a whole test run; workers find the bundle through PAWL_WORKFLOW_BUNDLE. */
export default async function bundleOnce() {
  const { bundleWorkflows } = await import('../../scripts/bundle-workflows.js');
  const dir = await mkdtemp(join(tmpdir(), 'pawl-bundle-'));
  process.env.PAWL_WORKFLOW_BUNDLE = join(dir, 'workflow-bundle.js');
  await writeFile(process.env.PAWL_WORKFLOW_BUNDLE, await bundleWorkflows());
  return () => rm(dir, { recursive: true, force: true });
}
