/** Runs one pod's first container as a local process, in a root folder, network and host name of its own. */
import { createWriteStream } from 'node:fs';
import { copyFile, link, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { dig } from '../../src/kube/objects.js';
import { spawnTethered, type TetheredProcess } from '../../src/lib/tools/process.js';
import { IN_CLUSTER_HOST } from '../control-plane.js';
import { GO_TUNING } from '../programs.js';
import { ignoreGone } from '../reconciler.js';
import { portOf } from '../services.js';
import { bindPod, removePod, reportPod, tokenFor } from '../stand-ins/pod-requests.js';
import { type ContainerPhase, podStatusOf } from '../stand-ins/pod-status.js';
import type { Exit } from '../stand-ins/programs.js';
import type { Container, Pod, World } from '../stand-ins/world.js';
import { waitForSuccess } from '../wait.js';
import type { PodNetwork, Sandbox } from './network.js';
import { programOf } from './programs.js';

export interface NodeParts {
  world: World;
  network: PodNetwork;
  /** The API server's CA, in PEM. */
  ca: string;
  /** Holds the pods' root folders, and their output in `logs/`. */
  dir: string;
  /** Fires when the lab stops. */
  stopping: AbortSignal;
}

/** The only file of every image. */
const ENTRYPOINT = '/manager';
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
/** A kubelet's sync period: a changed Secret reaches a running pod this late. */
const SECRET_SYNC_MS = 60_000;
const PROBE = { startingMs: 250, readyMs: 2_000, timeoutMs: 5_000, failures: 3 };
const FIRST_RESTART_MS = 1_000;

export class PodWorker {
  private readonly container: Container;
  private readonly root: string;
  private readonly deleted = new AbortController();
  private sandbox: Sandbox | undefined;
  private restarts = 0;

  constructor(
    private readonly node: NodeParts,
    private readonly pod: Pod,
  ) {
    this.container = pod.spec.containers[0] as Container;
    this.root = join(node.dir, 'pods', pod.metadata.uid ?? '');
  }

  terminate(): void {
    this.deleted.abort();
  }

  /** Returns once the pod is gone. */
  async run(): Promise<void> {
    try {
      await this.send(() => bindPod(this.node.world, this.pod));
      await this.report('ContainerCreating');
      while (this.wanted && !(await this.mountSecrets())) await this.pause(100);
      if (this.wanted) await this.start();
      while (this.wanted) await this.pause(SECRET_SYNC_MS);
    } finally {
      await this.sandbox?.close();
      await rm(this.root, { recursive: true, force: true });
    }
    await this.send(() => removePod(this.node.world, this.pod));
  }

  private get wanted(): boolean {
    return !this.deleted.signal.aborted;
  }

  private async start(): Promise<void> {
    const { image, command = [ENTRYPOINT] } = this.container;
    const program = programOf(image);
    if (!program) return this.report('ImagePullBackOff');
    if (command[0] !== ENTRYPOINT) return this.report('StartError');

    const {
      name,
      namespace = '',
      generateName = name,
      labels,
    } = this.pod.metadata as Pod['metadata'] & {
      generateName?: string;
    };
    const owner = `${namespace}/${generateName.replace(`${labels?.['pod-template-hash']}-`, '')}`;
    // As a kubelet does, since a longer host name is not valid.
    this.sandbox = await this.node.network.sandbox(name.slice(0, 63).replace(/[-.]+$/, ''), owner);
    await mkdir(join(this.root, 'tmp'), { recursive: true });
    await link(program, this.root + ENTRYPOINT).catch(() => copyFile(program, this.root + ENTRYPOINT));
    await this.put('/etc/hosts', `127.0.0.1 localhost\n${this.node.network.gateway} ${IN_CLUSTER_HOST}\n`);
    if (this.pod.spec.automountServiceAccountToken !== false) {
      await this.put(`${ACCOUNT}/namespace`, namespace);
      await this.put(`${ACCOUNT}/ca.crt`, this.node.ca);
      await this.send(async () => this.put(`${ACCOUNT}/token`, await tokenFor(this.node.world, this.pod)));
    }

    for (; this.wanted; this.restarts++) {
      const exit = await this.runContainer(this.sandbox);
      if (!this.wanted || this.pod.spec.restartPolicy !== 'Always')
        return this.report(exit.exitCode ? 'Error' : 'Completed', exit);
      await this.report('CrashLoopBackOff');
      await this.pause(FIRST_RESTART_MS * 2 ** this.restarts);
    }
  }

  private async runContainer(sandbox: Sandbox): Promise<Exit> {
    const env = this.environment(sandbox);
    const { command = [ENTRYPOINT], args = [] } = this.container;
    const line = [...command, ...args].map((arg) => arg.replace(/\$\((\w+)\)/g, (all, name) => env[name] ?? all));
    const settings = Object.entries({ PATH: process.env.PATH, ...GO_TUNING.env, ...env }).map(
      ([name, value]) => `${name}=${value}`,
    );
    const enter = ['nsenter', ...sandbox.enter, `--root=${this.root}`, `--wd=${this.root}`];
    const program = spawnTethered('env', ['-i', ...settings, ...enter, '--', ...line]);
    const log = createWriteStream(join(this.node.dir, 'logs', `${this.pod.metadata.name}.log`), { flags: 'a' });
    for (const stream of [program.child.stdout, program.child.stderr]) stream?.pipe(log, { end: false });
    try {
      await this.supervise(program, sandbox);
    } finally {
      const { terminationGracePeriodSeconds = 30 } = this.pod.spec;
      await program.stop(this.node.stopping.aborted ? 0 : terminationGracePeriodSeconds * 1000);
      log.end();
    }
    const status = await program.exited;
    return {
      exitCode: typeof status === 'number' ? status : 128 + constants.signals[status],
      output: program.output(),
    };
  }

  /** Keeps the pod's readiness and Secrets current, until the program ends or the pod is deleted. */
  private async supervise(program: TetheredProcess, sandbox: Sandbox): Promise<void> {
    let [ready, failures, syncedAt] = [false, 0, Date.now()];
    await this.report('Unready');
    if (this.pod.spec.restartPolicy === 'Never') {
      while (this.wanted && program.running()) await this.pause(PROBE.startingMs);
      return;
    }
    await this.pause((this.container.readinessProbe?.initialDelaySeconds ?? 0) * 1000);
    while (this.wanted && program.running()) {
      const answers = await this.probe(sandbox);
      failures = answers ? 0 : failures + 1;
      if (answers !== ready && (answers || failures >= PROBE.failures)) {
        ready = answers;
        await this.report(ready ? 'Running' : 'Unready');
      }
      if (Date.now() - syncedAt > SECRET_SYNC_MS && (await this.mountSecrets())) syncedAt = Date.now();
      await this.pause(ready ? PROBE.readyMs : PROBE.startingMs);
    }
  }

  private async probe({ address }: Sandbox): Promise<boolean> {
    const get = this.container.readinessProbe?.httpGet;
    if (!get) return true;
    const url = new URL(get.path, `http://${address}:${portOf(this.pod, get.port)}`);
    const response = await fetch(url, { signal: AbortSignal.timeout(PROBE.timeoutMs) }).catch(() => undefined);
    await response?.body?.cancel();
    return Boolean(response?.ok);
  }

  private environment({ address }: Sandbox): Record<string, string> {
    const pod = { ...this.pod, status: { podIP: address } };
    const own = (this.container.env ?? []).map(({ name, value, valueFrom }) => {
      const field = valueFrom?.fieldRef && dig(pod, ...valueFrom.fieldRef.fieldPath.split('.'));
      return [name, String(value ?? field ?? '')];
    });
    return { KUBERNETES_SERVICE_HOST: IN_CLUSTER_HOST, KUBERNETES_SERVICE_PORT: '443', ...Object.fromEntries(own) };
  }

  /** Says whether every Secret that the container needs is there. */
  private async mountSecrets(): Promise<boolean> {
    for (const { name, mountPath } of this.container.volumeMounts ?? []) {
      const source = this.pod.spec.volumes?.find((volume) => volume.name === name)?.secret;
      if (!source) continue;
      const reading = this.node.world.readSecret(source.secretName, this.pod.metadata.namespace);
      const secret = await reading.catch(() => undefined);
      if (!secret && !source.optional) return false;
      for (const [key, value] of Object.entries(secret?.data ?? {})) {
        await this.put(join(mountPath, key), Buffer.from(value, 'base64'));
      }
    }
    return true;
  }

  /** With one rename, so that the program never reads half a file. */
  private async put(path: string, content: string | Buffer): Promise<void> {
    await mkdir(dirname(join(this.root, path)), { recursive: true });
    await writeFile(join(this.root, '.next'), content);
    await rename(join(this.root, '.next'), join(this.root, path));
  }

  private report(phase: ContainerPhase, exit?: Exit): Promise<void> {
    const { world } = this.node;
    const live = world.pods.get(this.pod.metadata.name, this.pod.metadata.namespace) ?? this.pod;
    const status = podStatusOf(live, { init: [], main: [phase], restarts: this.restarts, failure: () => exit });
    const podIP = this.sandbox?.address;
    return this.send(() => reportPod(world, this.pod, { ...status, ...(podIP && { podIP, podIPs: [{ ip: podIP }] }) }));
  }

  /** Outlasts a restart of the API server. */
  private send(request: () => Promise<void>): Promise<void> {
    const { world, stopping } = this.node;
    const { name, namespace, uid } = this.pod.metadata;
    return waitForSuccess(`the API server to hear of ${name}`, async () => {
      if (!stopping.aborted && world.pods.get(name, namespace)?.metadata.uid === uid) await request().catch(ignoreGone);
    });
  }

  private pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.deleted.signal }).catch(() => {});
  }
}
