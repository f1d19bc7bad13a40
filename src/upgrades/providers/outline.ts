import { type Advice, advice, option } from '../../api/remedies.js';
import type { Plan } from '../../api/run.js';
import { indented, type Outline, paragraphs, titled } from '../../terminal/plan.js';
import type { ComponentChange, ObjectChange, ProvidersDetails } from './input.js';

const SIGNS = { create: '+', update: '~', replace: '±', delete: '-' };

/** With `diff`, its details list the objects too. */
export function providersOutline({ details }: Plan<ProvidersDetails>, diff = false): Outline {
  const facts = details.hops.length > 0 ? { Strategy: strategyOf(details) } : undefined;
  return { facts, details: providerLines(details, diff) };
}

export function countActions(objects: ObjectChange[]): [action: string, count: number][] {
  return Object.keys(SIGNS)
    .map((action): [string, number] => [action, objects.filter((each) => each.action === action).length])
    .filter(([, count]) => count > 0);
}

function strategyOf({ strategy, rolling }: ProvidersDetails): Advice {
  if (strategy === 'rolling') {
    const why = rolling.qualifies ? ' No API version changes, no webhook is added, and no permission is removed.' : '';
    return advice`rolling; the controllers stay up.${why}`;
  }
  const other = rolling.qualifies
    ? advice`Without ${option('strategy')}, they would stay up.`
    : `It does not qualify for rolling: ${rolling.reason ?? 'unknown'}`;
  return advice`recreate; the controllers that change go down for a while. ${other}`;
}

function providerLines({ certManager, hops }: ProvidersDetails, diff: boolean): string[] {
  const hopLines = hops.map(({ providers, migrations }, index) => {
    const migrated = migrations.map(({ crd, objects }) => `${crd}: ${objects} ${objects === 1 ? 'object' : 'objects'}`);
    const lines = paragraphs(...providers.map((each) => changeLines(each, diff)), titled('Migrated first', migrated));
    return hops.length > 1 ? [`Hop ${index + 1} of ${hops.length}:`, ...indented(lines)] : lines;
  });
  return paragraphs(certManager.change ? changeLines(certManager.change, diff) : [], ...hopLines);
}

function changeLines(
  { name, namespace, from, to, source, operator, highlights, settings, objects }: ComponentChange,
  diff: boolean,
): string[] {
  const counts = countActions(objects).map(([action, count]) => `${count} to ${action}`);
  const objectLines = objects.flatMap(({ action, object, fields = [] }) => [
    `${SIGNS[action]} ${object}`,
    ...indented(indented(fields)),
  ]);
  return [
    `${name} in ${namespace}: ${from ?? 'not installed'} -> ${to}, from ${source}`,
    ...indented([
      ...(operator ? [`Installed by the Operator, through ${operator}; its own patches are not shown`] : []),
      ...highlights,
      ...titled('Kept settings', settings),
      `Objects: ${counts.join(', ') || 'none change'}`,
      ...(diff ? indented(objectLines) : []),
    ]),
  ];
}
