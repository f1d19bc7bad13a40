import { setMaxListeners } from 'node:events';
import { messageOf, PermanentError, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { remedyOf } from '../../api/remedies.js';
import { TASK_QUEUE } from '../../api/run.js';
import type { ClusterSession, Clusters } from '../../config/clusters.js';
import { hasStatus } from '../../kube/errors.js';
import { clusterUid } from '../../run/home.js';
import type { PlanContext } from '../../run/operation.js';
import { type ClusterFlags, defaultCluster, given } from '../../terminal/flags.js';
import type { LocalSettings } from '../../upgrades/kind.js';
import { assertKnownStandingWaivers } from '../../upgrades/standing-waivers.js';
import { StateFolder } from '../embedded/state.js';
import { configuredServer, type TemporalServer } from '../temporal/server.js';

const FIRST_ANSWER_MS = 10_000;

/** A configured Temporal server, and perhaps one of its worker's management clusters. */
export interface RemoteTarget {
  mode: 'client';
  server: TemporalServer;
  taskQueue: string;
  cluster?: string;
}

/** A management cluster in this user's kubeconfig. */
export interface LocalTarget {
  mode: 'embedded';
  taskQueue: string;
  cluster: string;
  clusters: Clusters;
  session: ClusterSession;
  verbosity: number;
  flags: ClusterFlags;
}

export type Target = RemoteTarget | LocalTarget;

/** Decides between the two modes. It talks to neither Temporal nor the cluster. */
export async function targetOf(flags: ClusterFlags, local: LocalSettings = {}): Promise<Target> {
  const target = flags.embedded ? undefined : await remoteTargetOf(flags);
  if (!target) return localTargetOf(flags, local);
  const { kubeconfig, kubeconfigContext, config } = flags;
  const own = { '--kubeconfig': kubeconfig, '--kubeconfig-context': kubeconfigContext, '--config': config };
  const unused = Object.keys({ ...given(own), ...given(local.constellation ?? {}) });
  if (unused.length === 0) return target;
  throw refusal(
    'usage/local-flag-with-server',
    say`A Temporal server is configured (${{ address: target.server.options.address }}), and its worker would not use your ${{ flags: unused.join(' or ') }}.`,
    "Name one of the worker's management clusters with --cluster, or add --embedded to work from this machine.",
  );
}

/** For fleets and schedules. `what` needs the server, such as "A schedule". */
export async function serverTargetOf(flags: ClusterFlags, what: string): Promise<Target> {
  const target = await remoteTargetOf(flags);
  if (target) return target;
  throw refusal(
    'temporal/not-configured',
    say`${what} needs a Temporal server and a worker that outlive this command, and no server is configured.`,
    'Set TEMPORAL_ADDRESS or TEMPORAL_PROFILE, and run `pawl worker` against that server.',
  );
}

async function remoteTargetOf({ taskQueue, cluster }: ClusterFlags): Promise<RemoteTarget | undefined> {
  const server = await configuredServer(process.env);
  const queue = taskQueue || process.env.PAWL_TASK_QUEUE || TASK_QUEUE;
  return server && { mode: 'client', server, taskQueue: queue, cluster };
}

export async function localTargetOf(flags: ClusterFlags, local: LocalSettings): Promise<LocalTarget> {
  const { cluster: named, kubeconfigContext: context = named ?? defaultCluster() } = flags;
  if (named && context !== named) {
    const message = 'With no Temporal server, --cluster names a context, and --kubeconfig-context names another.';
    throw refusal('usage/two-contexts', message, 'Give one of the two.');
  }
  if (flags.wait === false || flags.taskQueue) {
    const flag = flags.taskQueue ? '--task-queue' : '--no-wait';
    const message = say`${{ flag }} needs a Temporal server; the embedded one ends with this command.`;
    throw refusal('usage/flag-needs-server', message, 'Leave it out, or set TEMPORAL_ADDRESS.');
  }
  const config = await (await import('../../config/worker-config.js')).loadWorkerConfig({ env: process.env });
  await assertKnownStandingWaivers(config);
  const clusters = (await import('../../config/clusters.js')).Clusters.local({
    ...config,
    // This machine may not know for how long the cluster's worker has to keep records.
    retention: { ...config.retention, history: config.retention.history ?? '36500d' },
    kubeconfig: flags.kubeconfig || local.kubeconfig,
    context,
    flags: {
      clusterctlConfig: flags.config || local.clusterctlConfig,
      constellation: given(local.constellation ?? {}),
      embedded: flags.embedded,
    },
    env: process.env,
  });
  const cluster = (await clusters.list())[0]?.name ?? '';
  const session = await clusters.open(cluster);
  return { mode: 'embedded', taskQueue: TASK_QUEUE, cluster, clusters, session, verbosity: flags.v ?? 0, flags };
}

export async function stateFolderOf(target: LocalTarget): Promise<StateFolder> {
  return new StateFolder(process.env, await uidOf(target));
}

/** The first request, which says quickly where the context leads nowhere. */
async function uidOf({ cluster, session: { kube, redactor } }: LocalTarget): Promise<string> {
  // A plugin may have a person log in, which takes as long as it takes.
  await kube.access.credentials();
  const signal = AbortSignal.timeout(FIRST_ANSWER_MS);
  return clusterUid(kube.withSignal(signal)).catch((error: unknown) => {
    if (error instanceof Refusal || error instanceof PermanentError) throw error;
    const message = signal.aborted
      ? say`The API server at ${{ server: kube.access.server }} did not answer in ${FIRST_ANSWER_MS / 1000} s.`
      : redactor.text(messageOf(error));
    if (hasStatus(error, 401, 403))
      throw refusal(
        'credentials/denied',
        message,
        `Check the credentials and permissions of the context "${cluster}".`,
      );
    const remedy = `Check that "${cluster}" is the context that you mean, and that its management cluster is up.`;
    throw refusal('unreachable/api-server', message, remedy);
  });
}

/** Read-only work in this process, with the redaction that an activity would give it. */
export async function directly<Answer>(
  target: LocalTarget,
  about: Pick<PlanContext, 'progress' | 'superseding' | 'exported' | 'expectChanges' | 'soFar'> & {
    signal?: AbortSignal;
  },
  work: (context: PlanContext) => Promise<Answer>,
): Promise<Answer> {
  const { session } = target;
  const { redactor } = session;
  const { signal = new AbortController().signal } = about;
  setMaxListeners(0, signal);
  const kube = session.kube.withSignal(signal);
  const progress = (text: string) => about.progress(redactor.text(text));
  const soFar = (answer: unknown) => about.soFar?.(redactor.deep(answer));
  try {
    return redactor.deep(await work({ ...about, progress, soFar, session, kube, signal, uid: await uidOf(target) }));
  } catch (error) {
    const remedy = error instanceof PermanentError && remedyOf(error.blockage);
    const { causes } = error instanceof Refusal ? error : refusal('cluster/unreadable', messageOf(error), remedy || '');
    throw new Refusal(redactor.deep(causes));
  }
}
