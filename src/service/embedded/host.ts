import { messageOf, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Clusters } from '../../config/clusters.js';
import { keepHeap } from '../../lib/heap.js';
import { openRunWorkflows } from '../temporal/runs.js';
import { type Ownership, ownOrVisit, type Visit } from './ownership.js';
import type { SealedClient } from './seal/seal.js';
import { isNamespaceUsable, liftRateLimits } from './seal/settings.js';
import { EmbeddedServer } from './server.js';
import type { StateFolder } from './state.js';

const SLOW_JOIN_MS = 8000;
const SWEEP_MS = 3000;
const LOCKED_PHASES = ['running', 'paused', 'blocked'];

export interface HostOptions {
  state: StateFolder;
  /** Absent for a command that only reads: its worker answers queries and runs no step. */
  clusters: Clusters | undefined;
  verbosity: number;
  note(text: string): void;
  /** The server's program runs, and will take about a second to answer. */
  onLaunch?: (() => unknown) | undefined;
}

/** A way to a cluster's embedded Temporal server. */
export interface Host extends SealedClient {
  /** `owner`: the server and the worker are this process's. `guest`: another command's. */
  role: 'owner' | 'guest';
  /** Resolves when a guest's owner has gone; rejects when an owner's server or worker has failed. */
  ended: Promise<void>;
  /** Lets an owner's worker begin. Until then no run moves. */
  work(): void;
  guests(): number;
  /** Leaves the client's connection to end with the process: a retry on a closed one throws where nobody can catch it. */
  close(): Promise<void>;
}

/** Joins the command that owns this cluster's embedded server, or becomes it. */
export async function joinOrHost(options: HostOptions): Promise<Host> {
  const { state } = options;
  await state.prepare();
  for (;;) {
    const hold = await ownOrVisit(state.path).catch((error: unknown) => {
      const message = say`pawl cannot lock ${{ folder: state.path }}: ${messageOf(error)}.`;
      throw refusal('state/cannot-lock', message, 'Set PAWL_HOME to a folder on a local disk.');
    });
    const host = await (hold.role === 'owner' ? own(hold, options) : join(hold, options)).catch((error: unknown) => {
      hold.release();
      throw error;
    });
    if (host) return host;
  }
}

async function connect(address: string | Promise<string>, state: StateFolder): Promise<SealedClient> {
  const { connectSealed } = await import('./seal/seal.js');
  return connectSealed(await address, state);
}

/** Undoes what earlier owners and other users of the machine have left on the server. False where that takes a new database. */
async function clearUp(sealed: SealedClient, note: HostOptions['note']): Promise<boolean> {
  const { client, guard, seal } = sealed;
  if (!(await isNamespaceUsable(client))) return false;
  const open = await guard.sweep(note);
  await seal.journal.tidy(open.map(({ runId }) => runId));
  await (await import('./seal/orphans.js')).failOrphans(sealed, open);
  return true;
}

async function join(visit: Visit, { note, state }: HostOptions): Promise<Host | undefined> {
  const slow = setTimeout(
    note,
    SLOW_JOIN_MS,
    'Waiting for another pawl command on this cluster, which is starting or has been suspended.',
  );
  const address = await visit.address.finally(() => clearTimeout(slow));
  const sealed = address && (await Promise.race([connect(address, state), visit.ownerGone]));
  if (!sealed) return undefined;
  const close = async () => visit.release();
  return { role: 'guest', ...sealed, ended: visit.ownerGone, work: () => {}, guests: () => 0, close };
}

async function own(
  ownership: Ownership,
  { state, clusters, verbosity, note, onLaunch }: HostOptions,
): Promise<Host | undefined> {
  keepHeap('small');
  await state.seal();
  await state.markLocklessRuns(true);
  const server = await EmbeddedServer.launch(state, note);
  onLaunch?.();
  const connecting = connect(server.ready, state);
  const [sealed, usable, worker] = await Promise.all([
    connecting,
    connecting.then((each) => clearUp(each, note)),
    import('./worker.js').then(({ createEmbeddedWorker }) =>
      createEmbeddedWorker(server.ready, connecting, { clusters, verbosity, logFile: state.log }),
    ),
  ]).catch(async (error: unknown) => {
    await server.stop();
    throw error;
  });
  if (!usable) {
    await server.stop();
    const aside = await state.setDatabaseAside();
    note(`Someone has disabled the embedded server's namespace. Starting anew; the old database is ${aside}.`);
    return void ownership.release();
  }
  const address = await server.ready;
  const { client, guard } = sealed;
  const sweeping = setInterval(() => Promise.allSettled([guard.sweep(note), liftRateLimits(client)]), SWEEP_MS).unref();

  let working = false;
  let work = () => {};
  const ended = new Promise<void>((_, reject) => {
    server.failed.catch(reject);
    work = () => {
      if (working) return;
      working = true;
      worker.run().catch(reject);
      // Without steps this worker is no use to a guest, who waits and then becomes the owner.
      if (clusters) ownership.announce(address);
    };
  });
  ended.catch(() => {});

  const close = async () => {
    clearInterval(sweeping);
    const listing = client.withDeadline(Date.now() + 2000, () => openRunWorkflows(client)).catch(() => undefined);
    const [open] = await Promise.all([listing, worker.stop()]);
    if (open?.every(({ memo }) => LOCKED_PHASES.includes(memo?.phase ?? ''))) await state.markLocklessRuns(false);
    await server.stop();
    ownership.release();
  };
  return { role: 'owner', ...sealed, ended, work, guests: ownership.guests, close };
}
