import { listed } from '../../api/reasons.js';
import { type Action, commandLineOf, remedyOf, shellWord, textOf } from '../../api/remedies.js';
import type { Located, Place, Route, Stage } from '../../api/route.js';
import { showInFleetFile } from '../../fleet/advice.js';
import { grouped } from '../../lib/grouped.js';
import { indented, paragraphs, titled } from '../../terminal/plan.js';

/** The options that `pawl route` takes itself. Any other belongs into the fleet file. */
const OWN_OPTIONS = ['image', 'repair', 'waive', 'workersSkipMinors'];
const MOST_OF_A_KIND = 5;

export function routeLines(route: Route, file: { asked?: string; written?: string }): string[] {
  const { stages, blockers, needs, warnings, unknowns } = route;
  const isThere = stages.length === 0 && blockers.length === 0 && needs.length === 0;
  return paragraphs(
    isThere ? ['There is nothing to do: the goal is met.'] : [],
    ...stages.map(stageLines),
    stages.length > 0 ? totalLines(route) : [],
    titled('To supply or mend first', findingLines(needs)),
    titled('Warnings', findingLines(warnings)),
    titled('What pawl cannot know', findingLines(unknowns)),
    titled('No route', findingLines(blockers)),
    nextLines(route, file),
  );
}

function nameOf({ cluster, namespace, name }: Place): string {
  return name ? `${cluster}/${namespace}/${name}` : cluster;
}

function stageLines({ type, why, machines, pointOfNoReturn, clusters }: Stage, index: number): string[] {
  const alike = grouped(clusters, ({ changes, isManagement, upgrade }) =>
    [
      changes.map(({ name, from, to }) => `${name} ${from} -> ${to}`).join(', '),
      upgrade.workersSkipMinors ? ', workers skip minors' : '',
      isManagement ? ', alone, since it is a management cluster' : '',
    ].join(''),
  );
  const none = type === 'upgradeProviders' ? "none is expected; the stage's own plan will say" : 'none';
  return [
    `Stage ${index + 1}: ${type}`,
    ...indented([
      ...[...alike].map(([changes, members]) => `${listed(members.map(nameOf))}: ${changes}`),
      ...why.map(({ message }) => `Why: ${message}`),
      `Machines replaced: ${machines}`,
      `Point of no return: ${pointOfNoReturn ?? none}`,
    ]),
  ];
}

function totalLines({ machines, machinesIfWorkersSkipMinors: fewer, stages }: Route): string[] {
  const price = 'can neither scale nor heal until they have moved';
  const skips = stages.some(({ clusters }) => clusters.some(({ upgrade }) => upgrade.workersSkipMinors));
  return [
    `Machines replaced in all: ${machines}`,
    ...(fewer === undefined ? [] : [`With --workers-skip-minors: ${fewer}. Such workers ${price}.`]),
    ...(skips ? [`Workers that skip minors ${price}.`] : []),
  ];
}

function show(action: Action): string {
  return action.action === 'option' &&
    OWN_OPTIONS.includes(action.key) &&
    !/^--(via|image-for)$/.test(action.args[0] ?? '')
    ? commandLineOf(action)
    : showInFleetFile(action);
}

/** Two hundred clusters with the same fault get a few lines. JSON has them all. */
function findingLines(findings: Located[]): string[] {
  return [...grouped(findings, ({ code }) => code).values()].flatMap((all) => {
    const alike = [...grouped(all, ({ message }) => message)];
    let last = '';
    const lines = alike.slice(0, MOST_OF_A_KIND).flatMap(([message, same]) => {
      const [first] = same as [Located];
      const remedy = textOf(remedyOf(first) ?? '', show);
      const isNew = remedy !== '' && remedy !== last;
      last = remedy;
      return [`${listed(same.map(nameOf))}: ${message} [${first.check}]`, ...(isNew ? [`  ${remedy}`] : [])];
    });
    const more = alike.length - MOST_OF_A_KIND;
    return more > 0 ? [...lines, `And ${more} more like these; -o json lists all.`] : lines;
  });
}

function nextLines({ stages, blockers, needs }: Route, { asked, written }: { asked?: string; written?: string }) {
  if (written) {
    const first = needs.length > 0 ? 'Once nothing is left to mend, review' : 'Review';
    return [`Wrote ${written}. ${first} it with: pawl fleet plan -f ${shellWord(written)}`];
  }
  if (asked) return [`${asked} was not written.`];
  return stages.length > 0 && blockers.length === 0 ? ['For the fleet file that runs it, add --write FILE.'] : [];
}
