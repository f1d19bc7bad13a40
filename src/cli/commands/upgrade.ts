import { type Command, InvalidArgumentError, Option } from 'commander';
import { DURATION_PATTERN } from '../../api/duration.js';
import type { PlanUpgradeInput, Survey } from '../../upgrades/providers/input.js';
import { surveyLines } from '../../upgrades/providers/render.js';
import { readCluster, startRun } from '../actions.js';
import { addClusterOptions, addInheritedOptions, addRunOptions, commaList, given } from '../options.js';
import { Exit, Output, UsageError } from '../output.js';
import { addTargetOptions, targetInputOf } from '../provider-flags.js';

export function register(program: Command): void {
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
  addClusterOptions(planning).action(() => plan(planning));

  const applying = addTargetOptions(
    upgrade.command('apply').description('upgrade providers and cert-manager; run it again to resume'),
  )
    .option('--wait-providers [bool]', 'changes nothing: pawl always waits')
    .addOption(
      new Option(
        '--wait-provider-timeout <seconds>',
        'how long providers have to start working (default: 300)',
      ).argParser(seconds),
    );
  addRunOptions(applying).action(() => apply(applying));
}

async function plan(command: Command): Promise<void> {
  const { diff, preview, waive, supersede } = command.opts();
  const input = { ...targetInputOf(command), ...given({ waive, supersede, preview: preview ? undefined : false }) };
  const survey = await readCluster<PlanUpgradeInput, Survey>(command, {
    type: 'planUpgrade',
    input,
    schema: (await import('../../upgrades/providers/input.js')).planUpgradeSchema,
    direct: async (context, parsed) =>
      (await import('../../upgrades/providers/plan/survey.js')).surveyProviders(context, parsed),
  });
  Output.of(command).result(survey, () => surveyLines(survey, Boolean(diff)));
  if (hasTarget(input) && survey.plan?.checks.some(({ level }) => level === 'fail')) process.exitCode = Exit.refused;
}

async function apply(command: Command): Promise<void> {
  const verify = command.opts().waitProviderTimeout;
  const input = { ...targetInputOf(command), ...(verify && { timeouts: { verify } }) };
  if (!hasTarget(input)) {
    throw new UsageError(
      'Give --contract, or a provider flag such as --core or --infrastructure.',
      '`pawl upgrade plan` shows what is possible.',
    );
  }
  const schema = (await import('../../upgrades/providers/input.js')).upgradeProvidersSchema;
  await startRun(command, { type: 'upgradeProviders', input, schema });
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
