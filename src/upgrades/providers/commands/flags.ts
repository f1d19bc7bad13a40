import { type Command, Option } from 'commander';
import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { PROVIDER_TYPES } from '../../../config/provider-types.js';
import { commaList, given } from '../../../terminal/flags.js';

const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';
const PROVIDER = new RegExp(`^(?:(${DNS_LABEL})/)?(${DNS_LABEL}):([^:/]+)$`, 'i');

function providerOption(kind: (typeof PROVIDER_TYPES)[number]): Option {
  const short = 'short' in kind ? `-${kind.short}, ` : '';
  const help = kind.prefix
    ? `${kind.flag} providers, as [NAMESPACE/]NAME:VERSION; may be repeated, and takes commas`
    : 'the core provider, such as cluster-api:v1.11.11';
  return new Option(`${short}--${kind.flag} <name:version>`, help).argParser(commaList);
}

/** `--core`, `--infrastructure` and their like. */
export function addProviderOptions(command: Command): Command {
  for (const kind of PROVIDER_TYPES) command.addOption(providerOption(kind));
  return command;
}

/** The flags that choose releases. */
export function addReleaseOptions(command: Command): Command {
  command
    .optionsGroup('Target:')
    .option(
      '--contract <contract>',
      'the newest releases for a contract: such as v1beta2, current or latest; not with a provider flag',
    );
  addProviderOptions(command)
    .addOption(new Option('--up-to <level>', 'how far --contract may move a provider').choices(['patch', 'minor']))
    .option('--min-age <duration>', 'how old a release must be, where its source dates it')
    .addOption(
      new Option('--cert-manager-up-to <level>', 'how far cert-manager may move (default: --up-to)').choices([
        'none',
        'patch',
        'minor',
      ]),
    )
    .option('--skip-cert-manager', "cert-manager is someone else's: prove that it works, and change nothing");
  return command;
}

/** What `plan` and `apply` both take. */
export function addTargetOptions(command: Command): Command {
  return addRunningOptions(addCertManagerOptions(addReleaseOptions(command))).optionsGroup('Options:');
}

export function certManagerVersionOption(): Option {
  const help = 'default: the configured one, else the one that goes with the core release';
  return new Option('--cert-manager-version <version>', help);
}

export function addCertManagerOptions(command: Command): Command {
  return command
    .addOption(certManagerVersionOption())
    .option(
      '--ignore-issuer <issuers>',
      'issuers that need not be ready afterwards: NAME, NAMESPACE/NAME or LABEL=VALUE',
      commaList,
    )
    .option('--reset-settings', 'install the plain release, without what you have set')
    .option('-y, --yes', 'consent to losing settings that pawl cannot identify; it waives no check');
}

export function addRunningOptions(command: Command): Command {
  const strategy = new Option(
    '--strategy <strategy>',
    'rolling keeps the controllers up; auto, the default, does so where that is safe',
  );
  return command
    .addOption(strategy.choices(['auto', 'recreate', 'rolling']))
    .option('--pause-clusters', 'pause every Cluster while providers change')
    .option('--hold <duration>', 'how long the controllers must stay healthy afterwards (default: 10s)');
}

export function certManagerInputOf(command: Command): Record<string, unknown> {
  const { certManagerVersion, ignoreIssuer, resetSettings, yes } = command.opts();
  return { ...given({ certManagerVersion, ignoreIssuers: ignoreIssuer, resetSettings, yes }) };
}

/** What the flags of `addTargetOptions` put into the input of `planUpgrade` or `upgradeProviders`. */
export function targetInputOf(command: Command): Record<string, unknown> {
  const { contract, upTo, minAge, certManagerUpTo, strategy, skipCertManager, pauseClusters, hold } = command.opts();
  const providers = providersOf(command);
  if (contract && providers)
    throw refusal(
      'usage/contract-and-provider',
      '--contract cannot be combined with a provider flag such as --core.',
      'Give one or the other.',
    );
  const policy = given({ upTo, minAge, certManager: certManagerUpTo });
  return {
    ...given({ contract: contract || undefined, providers, policy, strategy, skipCertManager, pauseClusters, hold }),
    ...certManagerInputOf(command),
  };
}

export function providersOf(command: Command): Record<string, string> | undefined {
  const versions = new Map<string, string>();
  const named = new Map<string, string>();
  for (const kind of PROVIDER_TYPES) {
    const values: string[] = command.getOptionValue(providerOption(kind).attributeName()) ?? [];
    if (!kind.prefix && values.length > 1)
      throw refusal('usage/several-cores', '--core takes one provider.', 'Give it once.');
    for (const value of values) {
      const [, namespace, name, version] = PROVIDER.exec(value) ?? [];
      if (!name || !version) {
        throw refusal(
          'usage/bad-provider',
          say`--${{ flag: kind.flag }} has the value "${{ value }}", which is not NAME:VERSION.`,
          `Write it as in --${kind.flag} ${kind.prefix ? 'name' : 'cluster-api'}:v1.2.3.`,
        );
      }
      const label = kind.prefix + name.toLowerCase();
      if ((named.get(label) ?? value) !== value)
        throw refusal(
          'usage/provider-twice',
          say`${{ provider: label }} is named twice: "${{ first: named.get(label) }}" and "${value}".`,
          'Keep one.',
        );
      named.set(label, value);
      versions.set(namespace ? `${namespace.toLowerCase()}/${label}` : label, version);
    }
  }
  return given(Object.fromEntries(versions)) as Record<string, string> | undefined;
}
