import { listed } from '../../api/reasons.js';
import { type Action, commandLineOf, remedyOf, shellWord, textOf } from '../../api/remedies.js';
import type { Located, Route, Stage } from '../../api/route.js';
import { showInFleetFile } from '../../fleet/advice.js';
import {
  alikeFindings,
  changeOf,
  FINDINGS,
  GOAL_IS_MET,
  GOAL_OPTIONS,
  isMet,
  noReturnOf,
  skippingOf,
} from '../../fleet/route/words.js';
import { keyOfMember } from '../../fleet/state.js';
import { grouped } from '../../lib/grouped.js';
import { indented, paragraphs, titled } from '../../terminal/plan.js';

const MOST_OF_A_KIND = 5;

export function routeLines(route: Route, file: { asked?: string; written?: string }): string[] {
  const { stages, machines } = route;
  const totals = [`Machines replaced in all: ${machines}`, ...skippingOf(route).map((each) => textOf(each))];
  return paragraphs(
    isMet(route) ? [GOAL_IS_MET] : [],
    ...stages.map(stageLines),
    stages.length > 0 ? totals : [],
    ...Object.entries(FINDINGS).map(([list, title]) =>
      titled(title, findingLines(route[list as keyof typeof FINDINGS])),
    ),
    nextLines(route, file),
  );
}

function stageLines(stage: Stage, index: number): string[] {
  const { type, why, machines, clusters } = stage;
  return [
    `Stage ${index + 1}: ${type}`,
    ...indented([
      ...[...grouped(clusters, changeOf)].map(
        ([changes, members]) => `${listed(members.map(keyOfMember))}: ${changes}`,
      ),
      ...why.map(({ message }) => `Why: ${message}`),
      `Machines replaced: ${machines}`,
      `Point of no return: ${noReturnOf(stage)}`,
    ]),
  ];
}

/** An option that `pawl route` does not take itself belongs into the fleet file. */
function show(action: Action): string {
  return action.action === 'option' &&
    GOAL_OPTIONS.includes(action.key) &&
    !/^--(via|image-for)$/.test(action.args[0] ?? '')
    ? commandLineOf(action)
    : showInFleetFile(action);
}

/** Two hundred clusters with the same fault get a few lines. JSON has them all. */
function findingLines(findings: Located[]): string[] {
  return alikeFindings(findings).flatMap((alike) => {
    let last = '';
    const lines = alike.slice(0, MOST_OF_A_KIND).flatMap((same) => {
      const [first] = same;
      const remedy = textOf(remedyOf(first) ?? '', show);
      const isNew = remedy !== '' && remedy !== last;
      last = remedy;
      return [`${listed(same.map(keyOfMember))}: ${first.message} [${first.check}]`, ...(isNew ? [`  ${remedy}`] : [])];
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
