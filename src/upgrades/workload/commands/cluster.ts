import { type Command, InvalidArgumentError, Option } from 'commander';
import { refusal } from '../../../api/errors.js';
import type { PoolImage } from '../../../config/workloads.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import {
  addClusterOptions,
  addExportOption,
  addRunOptions,
  commaList,
  given,
  wholeNumber,
} from '../../../terminal/flags.js';
import { Exit, Output } from '../../../terminal/output.js';
import type { Cli } from '../../kind.js';
import { addAddon, withAddons } from '../addons/flags.js';
import type { GuardResult, Setting, TemplateReport, VersionReport } from '../input.js';
import { describeGuard, describeTemplateReport, describeVersionReport } from '../render.js';

type Hop = { version: string; image?: string; class?: string };
type ClassAt = { at: string | undefined; name: string };
type ImageFor = PoolImage & { at?: string | undefined };

export function addClusterCommand(program: Command, cli: Cli): void {
  const group = program.command('cluster').description('workload clusters and their machine templates');

  const upgrade = group
    .command('upgrade')
    .description('upgrade a workload cluster by rotating its machine templates')
    .argument('<name>', 'the workload cluster: the name of its Cluster in the management cluster')
    .option('-n, --namespace <name>', "the namespace of the Cluster (default with no Temporal server: the context's)")
    .option('--kubernetes-version <version>', 'the version to reach: v1.33.4, v1.33, latest-patch or next-minor')
    .option('--image <image>', "the machine image to reach; {version} in it stands for each hop's version")
    .option(
      '--image-for <group[@version]:image>',
      'the image for control-plane, one pool, or those with a label (key=value); it wins over --image',
      addPoolImage,
    )
    .option('--via <version[=image]>', 'a hop on the way; give one for each minor in between', addHop)
    .option('--workers-skip-minors', 'move the control plane through each minor, and the workers up to three at once')
    .option(
      '--set <[target[@version]:]path=value>',
      'change another field, for all or for control-plane or one pool',
      addSetting,
    )
    .option(
      '--repair',
      'drop what the target has removed from bootstrap configurations, and move the old version in them',
    )
    .option(
      '--class <[version=]name>',
      'the ClusterClass to move to, as [namespace/]name; with a version, in that hop',
      addClass,
    )
    .option(
      '--image-variable <name>',
      "the ClusterClass variable that holds the image (default: from the class's patches)",
    )
    .option(
      '--addon <name[@version]=value>',
      "move an add-on of the worker's configuration to this version; null leaves it out",
      addAddon,
    )
    .option('--coredns <version>', "the CoreDNS to reach, such as v1.12.1, or kubeadm for each hop's own")
    .option('--rotate', 'roll machines onto the templates that were edited in place')
    .option('--order <pools>', 'roll these pools first; the rest follow by name', commaList)
    .option('--concurrency <pools>', 'how many pools roll at once (default: 1)', wholeNumber)
    .option('--keep-templates <duration>', 'how long a template that pawl made is kept once unused (default: 7d)')
    .option(
      '--inspect',
      "look inside the workload cluster, also with a kubeconfig Secret that is not Cluster API's own",
    )
    .option('--no-inspect', 'do not look inside the workload cluster')
    .option('--read-nodes', "verify a MachinePool that reports no kubelets with the Cluster's kubeconfig Secret")
    .addHelpText(
      'after',
      '\nA rollout blocks after 30m with no machine replaced, unless --step-timeout says otherwise.',
    );
  addRunOptions(addExportOption(upgrade)).action((name) => runUpgrade(upgrade, cli, name));

  const check = group
    .command('check')
    .description('report templates that were edited in place, can be, or are unused; or what a version would break')
    .argument('[name]', 'only this workload cluster: the name of its Cluster in the management cluster')
    .option('-n, --namespace <name>', "default: every namespace; with a name and no Temporal server, the context's")
    .option(
      '--kubernetes-version <version>',
      'look inside the workload cluster, with its kubeconfig Secret, for what this version would break',
    )
    .option('--waive <checks>', 'with a version: pass over these checks, by name', commaList)
    .addHelpText('after', '\nIt exits 1 on drift. With a version, it exits 1 if a check fails or cannot be made.');
  addClusterOptions(check).action((name) =>
    (check.opts().kubernetesVersion === undefined ? runCheck : runVersionCheck)(check, cli, name),
  );

  const guard = group
    .command('guard')
    .description("make the management cluster's machine and bootstrap templates immutable with an admission policy")
    .addOption(new Option('--mode <mode>', 'what happens to an edit (default: deny)').choices(['deny', 'warn']))
    .addOption(new Option('--remove', 'take the guard away').conflicts('mode'))
    .option('--dry-run', 'print the policy and its binding, and change nothing');
  addClusterOptions(guard).action(() => runGuard(guard, cli));
}

export function addHop(text: string, earlier: Hop[] = []): Hop[] {
  const [, version = '', image] = /^([^=]*)(?:=(.*))?$/s.exec(text) ?? [];
  return [...earlier, { version, ...given({ image }) }];
}

export function addClass(text: string, earlier: ClassAt[] = []): ClassAt[] {
  const [, at, name = ''] = /^(?:([^=]+)=)?(.*)$/s.exec(text) ?? [];
  return [...earlier, { at, name }];
}

/** Gives each `--class` to its hop. One for a version that `--via` does not name makes that a hop. */
export function withClasses(all: ClassAt[] = [], target?: string, hops: Hop[] = []) {
  const request: { class?: string; via: Hop[] } = { via: hops.map((hop) => ({ ...hop })) };
  for (const { at, name } of all) {
    const isLast = !at || sameVersion(at, target);
    if (!isLast && !request.via.some(({ version }) => sameVersion(version, at))) request.via.push({ version: at });
    const hop = (!isLast && request.via.find(({ version }) => sameVersion(version, at))) || request;
    if (hop.class !== undefined)
      throw refusal('usage/class-twice', '--class is given twice for one hop.', 'Give it once.');
    hop.class = name;
  }
  return request;
}

export function addSetting(text: string, earlier: Setting[] = []): Setting[] {
  const [, target, at, path, value] = /^(?:([\w./-]*)(?:@([^:=]+))?:)?((?:[^=:\\]|\\.)+)=(.*)$/s.exec(text) ?? [];
  if (!path) throw new InvalidArgumentError('Expected PATH=VALUE, or POOL:PATH=VALUE, or POOL@VERSION:PATH=VALUE.');
  // An unset shell variable must not widen a change from one pool to all.
  if (target === '' && !at) throw new InvalidArgumentError('The name before the colon is empty.');
  return [...earlier, { path, value: value === 'null' ? null : value, ...given({ target: target || undefined, at }) }];
}

export function addPoolImage(text: string, earlier: ImageFor[] = []): ImageFor[] {
  const [, group, at, image] = /^([^:@]+)(?:@([^:]+))?:(.+)$/s.exec(text) ?? [];
  if (!group || !image)
    throw new InvalidArgumentError('Expected POOL:IMAGE, or KEY=VALUE:IMAGE, or POOL@VERSION:IMAGE.');
  return [...earlier, { [/[=!(]/.test(group) ? 'labels' : 'pool']: group, image, at }];
}

/** Gives each `--image-for` to its hop. One for a version that `--via` does not name makes that a hop. */
export function withPoolImages(all: ImageFor[] = [], target?: string, hops: Hop[] = []) {
  const imagesAt = (version?: string) => {
    const own = all.filter(({ at = target }) => sameVersion(at, version)).map(({ at: _, ...image }) => image);
    return given({ images: own.length > 0 ? own : undefined });
  };
  const via = [...hops];
  for (const { at } of all)
    if (at && ![target, ...via.map(({ version }) => version)].some((each) => sameVersion(each, at)))
      via.push({ version: at });
  return {
    ...imagesAt(target),
    via: via.length > 0 ? via.map((hop) => ({ ...hop, ...imagesAt(hop.version) })) : undefined,
  };
}

async function runUpgrade(command: Command, cli: Cli, name: string): Promise<void> {
  const { namespace, kubernetesVersion: version, image, via, set, imageVariable, rotate, ...flags } = command.opts();
  const { order, concurrency, keepTemplates, inspect, readNodes } = flags;
  const request = { version, image, via, set, imageVariable, rotate, order, concurrency, keepTemplates, readNodes };
  const classes = withClasses(flags.class, version, via);
  const images = withPoolImages(flags.imageFor, version, classes.via);
  const input = {
    name,
    ...given({ namespace, inspect, ...request, ...images, class: classes.class, repair: flags.repair }),
    ...given({ coreDNS: flags.coredns, workersSkipMinors: flags.workersSkipMinors }),
  };
  await cli.run(command, { type: 'upgradeWorkloadCluster', input: withAddons(input, flags.addon), namespaced: true });
}

async function runCheck(command: Command, cli: Cli, name: string | undefined): Promise<void> {
  const { namespace, waive } = command.opts();
  if (waive)
    throw refusal(
      'usage/waive-without-version',
      '--waive is for the checks of a version.',
      'Add --kubernetes-version, or leave it out.',
    );
  const input = { ...given({ namespace, name }), failOnDrift: false };
  const report = await cli.ask<TemplateReport>(command, {
    type: 'checkTemplates',
    input,
    namespaced: name !== undefined,
  });
  Output.of(command).result(report, () => describeTemplateReport(report));
  if (report.edited.length > 0) process.exitCode = Exit.refused;
}

async function runVersionCheck(command: Command, cli: Cli, name: string | undefined): Promise<void> {
  if (name === undefined)
    throw refusal(
      'usage/version-without-name',
      '--kubernetes-version looks inside one workload cluster.',
      'Give its name.',
    );
  const { namespace, kubernetesVersion: version, waive } = command.opts();
  const input = { name, version, ...given({ namespace, waive }) };
  const report = await cli.ask<VersionReport>(command, { type: 'checkWorkloadCluster', input, namespaced: true });
  Output.of(command).result(report, () => describeVersionReport(report));
  if (!report.clear) process.exitCode = Exit.refused;
}

async function runGuard(command: Command, cli: Cli): Promise<void> {
  const { mode, remove, dryRun: planOnly } = command.opts();
  const input = { ...given({ mode, remove, planOnly }) };
  const result = await cli.ask<GuardResult>(command, { type: 'guardTemplates', input });
  const { dumpYaml } = await import('../../../lib/text/yaml.js');
  const manifest = result.objects?.map(dumpYaml).join('---\n').trimEnd();
  Output.of(command).result(result, () => [manifest || describeGuard(result)]);
}
