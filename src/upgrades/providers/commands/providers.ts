import { type Command, InvalidArgumentError } from 'commander';
import { DURATION_PATTERN } from '../../../api/duration.js';
import { refusingChecks } from '../../../api/endings.js';
import { refusal } from '../../../api/errors.js';
import {
  addClusterOptions,
  addExportOption,
  addInheritedOptions,
  addRunOptions,
  commaList,
  given,
  typedFlags,
} from '../../../terminal/flags.js';
import { Exit, Output } from '../../../terminal/output.js';
import type { Cli } from '../../kind.js';
import type { UpgradeOverview } from '../input.js';
import { linesBeforePreview, overviewLines } from '../render.js';
import { addCertManagerOptions, addTargetOptions, certManagerInputOf, targetInputOf } from './flags.js';

export function addCommands(program: Command, cli: Cli): void {
  const upgrade = addInheritedOptions(
    program.command('upgrade').description("upgrade a management cluster's providers"),
  );

  const planning = addTargetOptions(
    upgrade.command('plan').description('show what can be upgraded and what that would change; it changes nothing'),
  )
    .option('--diff', 'show the objects and fields that would change')
    .option('--no-preview', "with no target, show only clusterctl's tables")
    .option('--waive <checks>', 'pass over these failed checks, by name', commaList)
    .option('--supersede <run>', 'plan as the successor of this unfinished run');
  addClusterOptions(planning).action(() => plan(planning, cli));

  const applying = addTargetOptions(
    upgrade.command('apply').description('upgrade providers and cert-manager; run it again to resume'),
  )
    .option('--wait-providers [bool]', 'changes nothing: pawl always waits')
    .option(
      '--wait-provider-timeout <seconds>',
      'how long providers have to start working (default, also for 0: 300)',
      seconds,
    );
  addRunOptions(addExportOption(applying)).action(() => apply(applying, cli));

  const ensure = program
    .command('cert-manager')
    .description('look after cert-manager alone')
    .command('ensure')
    .description('install, upgrade or repair cert-manager, and prove that it works');
  addRunOptions(addExportOption(addCertManagerOptions(ensure))).action(() =>
    cli.run(ensure, { type: 'ensureCertManager', input: certManagerInputOf(ensure) }),
  );
}

async function plan(command: Command, cli: Cli): Promise<void> {
  const { diff, preview, waive, supersede } = command.opts();
  const input = { ...targetInputOf(command), ...given({ waive, supersede, preview: preview ? undefined : false }) };
  const flags = typedFlags(command, ['contract', 'diff', 'preview', 'output', 'v']);
  const output = Output.of(command);
  const overview = await cli.ask<UpgradeOverview>(command, { type: 'planUpgrade', input }, (part) =>
    output.begin(linesBeforePreview(part, flags)),
  );
  output.result(overview, () => overviewLines(overview, Boolean(diff), flags));
  if (hasTarget(input) && overview.plan && refusingChecks(overview.plan).length > 0) process.exitCode = Exit.refused;
}

async function apply(command: Command, cli: Cli): Promise<void> {
  const verify = command.opts().waitProviderTimeout;
  const input = { ...targetInputOf(command), ...(verify && { timeouts: { verify } }) };
  if (!hasTarget(input)) {
    throw refusal(
      'usage/no-version',
      'Give --contract, or a provider flag such as --core or --infrastructure.',
      '`pawl upgrade plan` shows what is possible.',
    );
  }
  await cli.run(command, { type: 'upgradeProviders', input });
}

function hasTarget(input: object): boolean {
  return 'contract' in input || 'providers' in input;
}

/** As in clusterctl, a bare number is seconds and 0 is the default. */
function seconds(value: string): string {
  if (/^\d{1,9}$/.test(value)) return Number(value) === 0 ? '' : `${value}s`;
  if (DURATION_PATTERN.test(value)) return value;
  throw new InvalidArgumentError('Expected seconds, or a duration such as 10m.');
}
