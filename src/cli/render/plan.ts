import type { Check, Plan } from '../../api/run.js';
import type { ComponentChange, ProvidersDetails } from '../../upgrades/providers/input.js';

export type Describe = (plan: Plan, diff: boolean) => string[];

const PROVIDER_RUNS = ['upgradeProviders', 'ensureCertManager', 'rollbackUpgrade'];
const LEVELS: Check['level'][] = ['fail', 'warn', 'waived', 'deferred'];
const SIGNS = { create: '+', update: '~', replace: '±', delete: '-' };

export function indented(lines: string[]): string[] {
  return lines.map((line) => line && `  ${line}`);
}

/** Joins those that have something to say, with an empty line between. */
export function paragraphs(...parts: string[][]): string[] {
  return parts.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));
}

export function planLines(plan: Plan, diff: boolean, describe?: Describe): string[] {
  if (!plan.changes) return paragraphs(['There is nothing to change.'], checkLines(plan.checks));
  const ofProviders = PROVIDER_RUNS.includes(plan.type);
  const details = plan.details as ProvidersDetails;
  const rolling = ofProviders && details.hops.length > 0 ? [rollingLine(details)] : [];
  const noReturn = plan.pointOfNoReturn ?? (ofProviders ? 'none' : undefined);
  return paragraphs(
    ['Changes:', ...indented(plan.summary)],
    describe?.(plan, diff) ?? (ofProviders ? providerLines(details, diff) : []),
    checkLines(plan.checks),
    [...(noReturn ? [`Point of no return: ${noReturn}`] : []), ...rolling, `Plan digest: ${plan.digest}`],
  );
}

function checkLines(checks: Check[]): string[] {
  if (checks.length === 0) return [];
  const notable = LEVELS.flatMap((level) => checks.filter((check) => check.level === level));
  const lines = notable.flatMap(({ level, name, message, remedy }) => [
    `${level.toUpperCase().padEnd(9)}${name}: ${message}`,
    ...(remedy ? [`${' '.repeat(9)}${remedy}`] : []),
  ]);
  const passed = new Set(
    checks.map(({ name }) => name).filter((name) => !notable.some((check) => check.name === name)),
  );
  return [
    'Checks:',
    ...indented([...lines, ...(passed.size > 0 ? [`${'PASS'.padEnd(9)}${[...passed].join(', ')}`] : [])]),
  ];
}

function rollingLine({ strategy, rolling }: ProvidersDetails): string {
  if (strategy === 'rolling') return 'Strategy: rolling; the controllers stay up.';
  const other = rolling.qualifies
    ? '--strategy rolling would keep them up.'
    : `Rolling is not possible: ${rolling.reason ?? 'unknown'}`;
  return `Strategy: recreate; the controllers that change go down for a while. ${other}`;
}

function providerLines({ certManager, hops }: ProvidersDetails, diff: boolean): string[] {
  const hopLines = hops.map(({ providers, migrations }, index) => {
    const lines = paragraphs(
      ...providers.map((change) => changeLines(change, diff)),
      migrations.length > 0
        ? ['Migrated first:', ...migrations.map(({ crd, objects }) => `  ${crd}: ${counted(objects, 'object')}`)]
        : [],
    );
    return hops.length > 1 ? [`Hop ${index + 1} of ${hops.length}:`, ...indented(lines)] : lines;
  });
  return paragraphs(certManager.change ? changeLines(certManager.change, diff) : [], ...hopLines);
}

function changeLines(
  { name, namespace, from, to, source, highlights, settings, objects }: ComponentChange,
  diff: boolean,
): string[] {
  const counts = Object.keys(SIGNS).flatMap((action) => {
    const count = objects.filter((each) => each.action === action).length;
    return count > 0 ? [`${count} to ${action}`] : [];
  });
  const objectLines = objects.flatMap(({ action, object, fields = [] }) => [
    `${SIGNS[action]} ${object}`,
    ...indented(indented(fields)),
  ]);
  return [
    `${name} in ${namespace}: ${from ?? 'not installed'} -> ${to}, from ${source}`,
    ...indented([
      ...highlights,
      ...(settings.length > 0 ? ['Kept settings:', ...indented(settings)] : []),
      `Objects: ${counts.join(', ') || 'none change'}`,
      ...(diff ? indented(objectLines) : []),
    ]),
  ];
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
