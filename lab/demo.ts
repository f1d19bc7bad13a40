import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import { messageOf } from '../src/api/errors.js';
import { conditionOf } from '../src/kube/objects.js';
import { DEPLOYMENT } from '../src/kube/types.js';
import type { Deployment } from '../src/kube/workloads.js';
import { spawnTethered, type TetheredProcess } from '../src/lib/tools/process.js';
import { PROVIDER_LABEL } from '../src/releases/labels.js';
import { UPGRADE } from '../src/run/record/crd.js';
import { type FaultProxy, startFaultProxy } from './fault-proxy.js';
import { PROVIDER } from './golden.js';
import { type Lab, startLab } from './lab.js';
import { labProgram } from './programs.js';
import { installSamples, writeSampleRepository } from './samples/index.js';
import { type LabTemporal, startTemporal } from './temporal.js';
import { waitFor, waitUntilUp } from './wait.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PAWL = ['dist/cli/main.js'];
const EXPECTED = { 'cluster-api': 'v1.11.1', 'infrastructure-sample': 'v0.2.0' };
const CLUSTER = {
  apiVersion: 'cluster.x-k8s.io/v1beta1',
  kind: 'Cluster',
  metadata: { name: 'web', namespace: 'default' },
  spec: { controlPlaneEndpoint: { host: 'web.example.com', port: 6443 } },
};
const LONGEST_WAIT_MS = 300_000;

class Demo {
  private readonly env: Record<string, string | undefined>;

  constructor(
    private readonly lab: Lab,
    private readonly temporal: LabTemporal,
    private readonly proxy: FaultProxy,
    private readonly kubectlPath: string,
  ) {
    // The viewer's own Temporal profile or pawl settings must not lead the demo anywhere else.
    const own = Object.keys(process.env).filter((name) => /^(TEMPORAL|PAWL)_/.test(name));
    const cleared = Object.fromEntries(own.map((name) => [name, undefined]));
    this.env = { ...cleared, XDG_CONFIG_HOME: lab.dir, HOME: lab.dir, TEMPORAL_ADDRESS: temporal.address };
  }

  async console(): Promise<void> {
    const { showConsole } = await import('./demo-console.js');
    return showConsole({
      labs: [this.lab, await kept(startLab())],
      temporalAddress: this.temporal.address,
      say,
      pawl: this.pawl.bind(this),
      startWorker: this.startWorker.bind(this, 'worker', {}),
    });
  }

  async run(): Promise<void> {
    const { lab } = this;
    say('Installing sample providers as clusterctl would, and one Cluster of yours');
    await installSamples(lab);
    await lab.load([CLUSTER]);
    const [before] = await lab.kube.list(CLUSTER);
    await this.kubectl('get', 'providers', '-A', '-o', 'custom-columns=NAME:.metadata.name,VERSION:.version');

    say('Starting a worker that has the release repositories, and asking what can be upgraded');
    const releases = join(lab.dir, 'releases');
    const clusterctlConfig = writeSampleRepository(releases, { certManagerVersion: 'v1.17.1', without: ['v1.12.0'] });
    const first = await this.startWorker('first', { clusterctlConfig });
    await succeeds(this.pawl('upgrade', 'plan', '--cluster', 'demo'));

    say('Upgrading. The worker will be killed halfway');
    // The old release's ConfigMap is deleted after the scale-down and before the install: the worst moment.
    this.proxy.intercept = ({ isWrite, method, path }) =>
      isWrite && method === 'DELETE' && path.includes('capi-legacy-settings')
        ? { after: () => first.kill() }
        : undefined;
    const apply = this.pawl('upgrade', 'apply', '--cluster', 'demo', '--contract', 'v1beta2', '--requested-by', 'demo');
    await waitFor('the upgrade to reach its middle', () => !first.running() || !apply.running());
    check(apply.running(), 'The upgrade ended before the worker was killed.');
    check((await first.exited) === 'SIGKILL', `The worker ended by itself:\n${first.output()}`);
    const killedAt = Date.now();

    say(
      `kill -9 ${first.child.pid}: the worker is dead, the controllers are down, and the old release is half deleted`,
    );
    await this.kubectl('get', 'deployments', '-A', '-l', PROVIDER_LABEL);
    await this.kubectl('get', 'upgrades');
    check(isDeepStrictEqual(await this.availableReplicas(), [0, 0]), 'The controllers are not down.');

    say('Deleting the repositories, and starting another worker that has only a kubeconfig');
    rmSync(releases, { recursive: true });
    let resumedAt: number | undefined;
    this.proxy.intercept = ({ isWrite }) => {
      if (isWrite) resumedAt ??= Date.now();
      return undefined;
    };
    const second = await this.startWorker('second', {});
    await succeeds(apply);
    await second.stop();

    say(`The run went on ${Math.round(((resumedAt ?? 0) - killedAt) / 1000)} s after the kill. The result`);
    await this.kubectl('get', 'upgrades');
    await this.kubectl('get', 'providers', '-A', '-o', 'custom-columns=NAME:.metadata.name,VERSION:.version');
    await this.kubectl('get', 'deployments', '-A', '-l', PROVIDER_LABEL);
    const versions = (await lab.kube.list(PROVIDER)).map(({ metadata, version }) => [metadata.name, version]);
    check(isDeepStrictEqual(Object.fromEntries(versions), EXPECTED), 'The inventory has other versions.');
    check(isDeepStrictEqual(await this.availableReplicas(), [1, 1]), 'The controllers are not up.');
    const ready = (await lab.kube.list(UPGRADE)).map((record) => conditionOf(record, 'Ready')?.status);
    check(isDeepStrictEqual(ready, ['True']), 'There is not exactly one Upgrade, with Ready true.');
    const [after] = await lab.kube.list(CLUSTER);
    const intact = after?.metadata.uid === before?.metadata.uid && isDeepStrictEqual(after?.spec, CLUSTER.spec);
    check(intact, 'The Cluster "web" has changed.');
    say('One run, two workers: the providers are upgraded and working, and your Cluster is as it was');
  }

  private async availableReplicas(): Promise<number[]> {
    const deployments = await this.lab.kube.list<Deployment>(DEPLOYMENT, { labels: PROVIDER_LABEL });
    return deployments.map(({ status }) => status?.availableReplicas ?? 0);
  }

  private async startWorker(name: string, keys: object, more = {}): Promise<TetheredProcess> {
    const config = join(this.lab.dir, `${name}.json`);
    const clusters = { demo: { kubeconfig: this.proxy.kubeconfig, ...keys } };
    writeFileSync(config, JSON.stringify({ version: 1, clusters, ...more }));
    console.log(`$ pawl worker --config ${name}.json &`);
    const options = { cwd: ROOT, env: this.env };
    const worker = spawnTethered(process.execPath, [...PAWL, 'worker', '--config', config], options);
    await waitUntilUp('The worker', worker, () => worker.output().includes('worker ready'));
    return worker;
  }

  private pawl(...args: string[]): TetheredProcess {
    return this.show(['pawl', ...args], process.execPath, [...PAWL, ...args]);
  }

  private kubectl(...args: string[]): Promise<void> {
    const flags = [`--kubeconfig=${this.lab.adminKubeconfig}`];
    return succeeds(this.show(['kubectl', ...args], this.kubectlPath, [...flags, ...args]));
  }

  private show(typed: string[], program: string, args: string[]): TetheredProcess {
    console.log(`$ ${typed.join(' ')}`);
    const command = spawnTethered(program, args, { cwd: ROOT, env: this.env });
    for (const input of [command.child.stdout, command.child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => console.log(`  ${line}`.trimEnd()));
    }
    return command;
  }
}

function say(text: string): void {
  console.log(process.stdout.isTTY ? `\n\x1b[1m== ${text}\x1b[0m` : `\n== ${text}`);
}

function check(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

async function succeeds(command: TetheredProcess): Promise<void> {
  await waitFor('the command to end', () => !command.running(), { timeoutMs: LONGEST_WAIT_MS });
  const status = await command.exited;
  check(status === 0, `The command ended with ${status}.`);
}

const started: { stop(): Promise<void> }[] = [];

async function kept<Part extends (typeof started)[number]>(starting: Promise<Part>): Promise<Part> {
  started.unshift(await starting);
  return starting;
}

/** Workers and commands are tethered, so they end with this process. */
async function leave(status: number): Promise<never> {
  for (const part of started.splice(0)) await part.stop();
  process.exit(status);
}

process.once('SIGINT', () => leave(130)).once('SIGTERM', () => leave(143));
try {
  const { values } = parseArgs({ options: { console: { type: 'boolean' } } });
  say('Starting etcd, kube-apiserver, kube-controller-manager and Temporal on loopback');
  const lab = await kept(startLab());
  const temporal = await kept(startTemporal());
  const demo = new Demo(lab, temporal, await kept(startFaultProxy(lab)), await labProgram('kubectl'));
  await (values.console ? demo.console() : demo.run());
} catch (error) {
  console.error(`\nThe demo failed: ${messageOf(error)}`);
  await leave(1);
}
await leave(0);
