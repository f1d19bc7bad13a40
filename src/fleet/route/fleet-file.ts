/** The fleet that runs a route. Pure. */
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Route } from '../../api/route.js';
import type { JsonObject } from '../../lib/json.js';
import { dumpYaml } from '../../lib/text/yaml.js';
import { MOST_MEMBERS, MOST_STAGED_MEMBERS } from '../input.js';
import { keyOfMember } from '../state.js';
import { commentsOf, fleetStageOf } from './waves.js';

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
  return fleetText({ name: 'route', stages: stages.map((stage) => fleetStageOf(stage)) }, commentsOf(stages));
}

/** `comments` go above the stages whose names they have. */
export function fleetText({ stages, ...rest }: JsonObject, comments: Record<string, string[]> = {}): string {
  if (!Array.isArray(stages)) return dumpYaml(rest);
  const comment = (text: string) => `# ${text.replace(/[\s\p{Cc}]+/gu, ' ')}\n`;
  const byStage = new Map(Object.entries(comments));
  const each = stages.map((stage) => (byStage.get(stage.name) ?? []).map(comment).join('') + dumpYaml([stage]));
  return `${HEADING}${Object.keys(rest).length > 0 ? dumpYaml(rest) : ''}stages:\n${each.join('')}`;
}
