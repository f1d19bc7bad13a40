import { messageOf, Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { Redactor } from '../../../api/redactor.js';
import { loadClusterctlConfig } from '../../../config/clusterctl.js';
import { KubeClient } from '../../../kube/client.js';
import { openKubeconfig } from '../../../kube/kubeconfig/kubeconfig.js';
import { findTool } from '../../../lib/tools/index.js';
import { Releases } from '../../../releases/releases.js';
import type { PlanUpgradeInput } from '../input.js';
import { fetchContents } from './contents.js';
import { exportFrom, readExport } from './export.js';
import { type Mirror, writeMirror } from './write.js';

export interface MirrorOptions {
  dir: string;
  /** A file that stands in for the cluster. */
  inventory?: string;
  kubeconfig?: string;
  context?: string;
  config?: string;
  request: PlanUpgradeInput;
  progress(text: string): void;
}

/** Fetches everything first, so that a failure leaves the folder as it was. */
export async function makeMirror(options: MirrorOptions): Promise<Mirror> {
  const { dir, inventory, kubeconfig, context, config, request, progress } = options;
  const { env } = process;
  const redactor = new Redactor();
  const fromCluster = async () =>
    exportFrom(
      new KubeClient(await openKubeconfig({ paths: kubeconfig ? [kubeconfig] : undefined, context, env, redactor })),
    );
  try {
    const exported = await (inventory ? readExport(inventory) : fromCluster());
    const releases = new Releases(await loadClusterctlConfig({ path: config, env }), { redactor, progress });
    const contents = await fetchContents(releases, exported, request);
    return await writeMirror(
      dir,
      { ...contents, warnings: redactor.deep(contents.warnings) },
      await findTool('temporal', { log: progress }),
    );
  } catch (error) {
    if (error instanceof Refusal) throw new Refusal(redactor.deep(error.causes));
    const detail = redactor.text(messageOf(error));
    throw refusal('unreachable/mirror', say`${{ detail }}`, 'Check the connection, and try again.');
  }
}
