/** `pawl fleet plan --diff`: each change once, with the clusters that get it. */
import type { ObjectDiff } from '../../api/run.js';
import { groupedChanges } from '../../fleet/changes.js';
import type { ClusterRow, PlanDiff } from '../../fleet/state.js';
import { indented, paragraphs } from '../../terminal/plan.js';

const SIGNS: Record<string, string> = { create: '+', replace: '±', delete: '-' };
const WIDTH = 110;

export function diffLines(clusters: ClusterRow[], diffs: PlanDiff[]): string[] {
  const sections = groupedChanges(clusters, diffs).map(
    ({ title, names, changes, objects, missing, pointOfNoReturn }) => [
      `${title}:`,
      ...indented([
        ...changes,
        ...objects.flatMap(objectLines),
        ...(missing ? [`${missing} The cluster's own command shows them with --diff.`] : []),
        ...(pointOfNoReturn ? [`Point of no return: ${pointOfNoReturn}`] : []),
        ...(names.length > 1 ? ['Clusters:', ...indented(wrapped(names))] : []),
      ]),
    ],
  );
  return paragraphs(...sections);
}

function objectLines({ object, action = '', within, fields = [] }: ObjectDiff): string[] {
  return [`${SIGNS[action] ?? '~'} ${within ? `${within}: ` : ''}${object}`, ...indented(indented(fields))];
}

function wrapped(words: string[]): string[] {
  const lines: string[] = [];
  for (const word of words) {
    const last = lines.at(-1);
    if (last && last.length + word.length < WIDTH) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}
