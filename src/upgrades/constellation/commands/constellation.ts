import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { addClusterOptions, addRunOptions, commaList, given } from '../../../terminal/flags.js';
import { Output } from '../../../terminal/output.js';
import type { Cli } from '../../kind.js';
import type { ConstellationStatus, UpgradeConstellationInput } from '../input.js';
import { statusLines } from '../render.js';
import type { Conf } from '../sources/conf.js';
import { addCatalogueCommand } from './catalogue.js';
import { addCarryingOutOptions, carryingOutOf } from './flags.js';

const CONF_FILE = 'constellation-conf.yaml';
const ADMIN_KUBECONFIG = 'constellation-admin.conf';

type Request = Partial<UpgradeConstellationInput>;

/** Upstream's phases, and the fields of the request that each stands for. pawl has nothing to skip in the last three. */
const PHASES = new Map<string, (keyof Request)[]>([
  ['helm', ['microserviceVersion']],
  ['k8s', ['kubernetesVersion']],
  // The configuration's measurements are its image's, and without it would keep new nodes out.
  ['image', ['image', 'measurements']],
  ['attestationconfig', ['measurements']],
  ['infrastructure', []],
  ['init', []],
  ['certsans', []],
]);

export function addConstellationCommand(program: Command, cli: Cli): void {
  const group = program.command('constellation').description('upgrade Constellation clusters');
  const command = (name: string, description: string) =>
    group
      .command(name)
      .description(description)
      .option('-C, --workspace <dir>', `where ${CONF_FILE} and ${ADMIN_KUBECONFIG} are (default: here)`);

  const upgrade = command('upgrade', `bring the cluster to what ${CONF_FILE} says`)
    .option('--image <version>', "in place of the configuration's, with its signed measurements")
    .option('--kubernetes-version <version>', "in place of the configuration's")
    .option('--microservice-version <version>', "in place of the configuration's")
    .option('--fetch-measurements', "use the image's signed measurements, not the configuration's")
    .option('--attestation-variant <name>', 'where neither the configuration nor the cluster says')
    .option('--skip-phases <phases>', 'leave out helm, k8s, or image with its measurements', commaList)
    .option('--wait-for-idle', "wait for someone else's upgrade to end, rather than refuse");
  addCarryingOutOptions(upgrade)
    .option('--catalogue <path>', 'the catalogue of charts and Kubernetes components: its folder, or its file')
    .option('--version-api <url>', "the base URL of the version API (default: upstream's)")
    .option('--public-key <file>', "the key that measurements are signed with (default: upstream's)");
  addRunOptions(upgrade).action(() => startUpgrade(upgrade, cli));

  const rollback = command('rollback', 'undo an upgrade that has ended, as far as that is safe');
  rollback.argument('[run]', "the upgrade's id (default: the newest, if it succeeded)");
  addRunOptions(addCarryingOutOptions(rollback)).action((run: string | undefined) => {
    const input = { ...given({ upgrade: run }), ...carryingOutOf(rollback) };
    return cli.run(rollback, { type: 'rollbackConstellation', input, local: { kubeconfig: kubeconfigOf(rollback) } });
  });

  addCatalogueCommand(group);

  const status = command('status', 'show the running and the requested versions');
  addClusterOptions(status).action(() => showStatus(status, cli));

  const backup = command('backup', "print a run's backup of CRDs and their objects").argument('<run>', "the run's id");
  addClusterOptions(backup).action((run: string) => printBackup(backup, cli, run));
}

async function startUpgrade(command: Command, cli: Cli): Promise<void> {
  const { readTextFile } = await import('../../../lib/text/decode.js');
  const flags = command.opts();
  if (flags.versionApi !== undefined && !(URL.canParse(flags.versionApi) && /^https?:/i.test(flags.versionApi))) {
    throw refusal('usage/bad-version-api', '--version-api is not an http or https URL.', 'See --help.');
  }
  const constellation = {
    catalogue: flags.catalogue && resolve(flags.catalogue),
    versionApi: flags.versionApi,
    publicKey: flags.publicKey && (await readTextFile(flags.publicKey, 'the public key')),
  };
  const { parseConf, withConfLines } = await import('../sources/conf.js');
  const path = pathOf(command, CONF_FILE);
  const conf = existsSync(path) ? parseConf(await readTextFile(path, 'the configuration'), path) : undefined;
  const input = { ...(await requestOf(command, conf)), ...carryingOutOf(command) };
  const local = { kubeconfig: kubeconfigOf(command), constellation };
  await cli.run(command, { type: 'upgradeConstellation', input, local }).catch((error: unknown) => {
    throw conf ? withConfLines(error, conf, input) : error;
  });
}

async function requestOf(command: Command, conf: Conf | undefined): Promise<Request> {
  const { image, kubernetesVersion, microserviceVersion, fetchMeasurements, attestationVariant } = command.opts();
  const overrides: Request = { ...given({ image, kubernetesVersion, microserviceVersion, fetchMeasurements }) };
  const path = pathOf(command, CONF_FILE);
  for (const warning of conf?.warnings ?? []) Output.of(command).note(`Warning: ${warning}`);
  if (!conf && Object.keys(overrides).length === 0) {
    throw refusal(
      'usage/no-workspace',
      say`There is no ${{ path }}.`,
      "Run this in the cluster's workspace, name that with -C, or give --image, --kubernetes-version or --microservice-version.",
    );
  }
  const request: Request = { ...conf?.request, ...overrides, ...given({ attestationVariant }) };
  if (fetchMeasurements || request.image !== conf?.request.image) delete request.measurements;

  const skipped: string[] = command.opts().skipPhases ?? [];
  for (const phase of skipped) {
    const fields = PHASES.get(phase);
    if (!fields)
      throw refusal(
        'usage/unknown-phase',
        say`"${{ phase }}" is not a phase.`,
        `They are: ${[...PHASES.keys()].join(', ')}.`,
      );
    for (const field of fields) delete request[field];
  }
  if (skipped.includes('attestationconfig') && !skipped.includes('image')) {
    throw refusal(
      'usage/image-without-measurements',
      'Nodes of a new image cannot join without its measurements.',
      'Skip image too, or neither.',
    );
  }
  if (request.microserviceVersion === undefined) return request;
  const { readInfrastructure } = await import('../sources/state.js');
  return { ...request, ...given({ infrastructure: await readInfrastructure(pathOf(command, '.'), conf?.name) }) };
}

function pathOf(command: Command, file: string): string {
  return resolve(command.opts().workspace ?? '.', file);
}

/** In a workspace it is that workspace's, even where it is missing: the current context may be any other cluster. */
function kubeconfigOf(command: Command): string | undefined {
  const { workspace, cluster, kubeconfigContext } = command.opts();
  const path = pathOf(command, ADMIN_KUBECONFIG);
  if (existsSync(path)) return path;
  const inWorkspace = workspace !== undefined || existsSync(pathOf(command, CONF_FILE));
  return inWorkspace && !cluster && !kubeconfigContext ? path : undefined;
}

async function showStatus(command: Command, cli: Cli): Promise<void> {
  const local = { kubeconfig: kubeconfigOf(command) };
  const status = await cli.ask<ConstellationStatus>(command, { type: 'constellationStatus', input: {}, local });
  Output.of(command).result(status, () => statusLines(status));
}

/** Read from the cluster alone: a backup is large and may hold secrets, so it never passes through Temporal. */
async function printBackup(command: Command, cli: Cli, run: string): Promise<void> {
  const [{ checked }, { runId }, { readBackup }, { dumpYaml }] = await Promise.all([
    import('../../../terminal/checked.js'),
    import('../../../api/options.js'),
    import('../steps/backup.js'),
    import('../../../lib/text/yaml.js'),
  ]);
  const kube = await cli.connect(command, { kubeconfig: kubeconfigOf(command) });
  if (!kube) {
    throw refusal(
      'usage/backup-with-server',
      'A backup is read from the cluster itself.',
      'Add --embedded to use your own kubeconfig.',
    );
  }
  const { json } = Output.of(command);
  const write = async (text: string) => process.stdout.write(text) || once(process.stdout, 'drain');
  let count = 0;
  for await (const object of readBackup(kube, checked(runId, run))) {
    await write(json ? `${count++ === 0 ? '[' : ','}\n${JSON.stringify(object)}` : `---\n${dumpYaml(object)}`);
  }
  if (json) await write(count === 0 ? '[]\n' : '\n]\n');
}
