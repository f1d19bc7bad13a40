/** The fleet that runs a route. Pure. */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Route, Stage, StageMember } from '../../api/route.js';
import { grouped } from '../../lib/grouped.js';
import { dumpYaml } from '../../lib/text/yaml.js';
import { canonicalJson } from '../../releases/digest.js';
import { MOST_MEMBERS, MOST_STAGED_MEMBERS } from '../input.js';
import { keyOfMember } from '../state.js';

const HEADING = `# Made by \`pawl route\`. Review it with \`pawl fleet plan -f FILE\`, and run it with \`pawl fleet upgrade -f FILE\`.
# The fleet, a stage or a wave can each have concurrency, soak, gatesAfterWave and requireApproval.
# Keep the stages in this order. Started again, the fleet goes on from where the clusters stand.
`;

export function fleetFileOf({ stages }: Route): string {
  const rows = stages.flatMap(({ clusters }) => clusters);
  if (new Set(rows.map(keyOfMember)).size > MOST_MEMBERS || rows.length > MOST_STAGED_MEMBERS) {
    const text = say`The route is too large for one fleet, which takes ${{ limit: MOST_MEMBERS }} clusters, and ${MOST_STAGED_MEMBERS} in all its stages.`;
    throw refusal(
      'limit/route',
      text,
      'Ask for fewer management clusters, or select workload clusters by their labels.',
    );
  }
  const comment = (text: string) => `# ${text.replace(/\s+/g, ' ')}\n`;
  const each = stages.map(
    (stage) => stage.why.map(({ message }) => comment(message)).join('') + dumpYaml([fleetStageOf(stage)]),
  );
  return `${HEADING}name: route\nstages:\n${each.join('')}`;
}

/** Each different upgrade has its own canary, the smallest cluster. A management cluster that rolls comes last, alone. */
function fleetStageOf({ name, type, clusters }: Stage) {
  const bySize = clusters.toSorted((a, b) => a.machines - b.machines);
  const alone = bySize.filter(({ isManagement }) => isManagement);
  const others = bySize.filter(({ isManagement }) => !isManagement);
  const alike = [...grouped(others, ({ upgrade }) => canonicalJson(upgrade)).values()];
  const [usual] = alike.toSorted((a, b) => b.length - a.length)[0] ?? alone;
  const waves = (kind: string, all: StageMember[][], more = {}) =>
    all.map((members, index) => {
      const own = members[0]?.upgrade;
      return {
        name: all.length > 1 ? `${kind}-${index + 1}` : kind,
        ...more,
        ...(canonicalJson(own) !== canonicalJson(usual?.upgrade) && { upgrade: { type, ...own } }),
        clusters: members.map(({ cluster, namespace, name }) => (name ? { cluster, namespace, name } : cluster)),
      };
    });
  const rest = alike.filter(({ length }) => length > 1).map((members) => members.slice(1));
  return {
    name,
    upgrade: { type, ...usual?.upgrade },
    waves: [
      ...waves(
        'canary',
        alike.map((members) => members.slice(0, 1)),
        { canary: true },
      ),
      ...waves('rest', rest),
      ...waves(
        'management',
        alone.map((member) => [member]),
      ),
    ],
  };
}
