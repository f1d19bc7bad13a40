/** How a stage of a route becomes a stage of a fleet. Pure, and free of Node, since the console's pages import it. */
import type { Stage, StageMember } from '../../api/route.js';
import { grouped } from '../../lib/grouped.js';

export interface Wave {
  name: string;
  members: StageMember[];
  /** Further keys of the fleet's wave. */
  settings?: object;
}

const bySize = (members: StageMember[]) => members.toSorted((a, b) => a.machines - b.machines);

/** Two management clusters may list the same providers in another order. */
const keyOf = (member: StageMember | undefined) =>
  JSON.stringify(member?.upgrade, (key, value) =>
    key === 'providers' ? Object.entries(value).map(String).sort() : value,
  );

/** Those with the same upgrade, and each management cluster alone. */
function groupsOf(members: StageMember[]) {
  const sorted = bySize(members);
  const others = sorted.filter(({ isManagement }) => !isManagement);
  return { alike: [...grouped(others, keyOf).values()], alone: sorted.filter(({ isManagement }) => isManagement) };
}

/** Each different upgrade has its own canary, the smallest cluster. A management cluster that rolls comes last. */
export function usualWaves({ clusters }: Stage): Wave[] {
  const { alike, alone } = groupsOf(clusters);
  const waves = [
    { name: 'canary', members: alike.flatMap((members) => members.slice(0, 1)), settings: { canary: true } },
    { name: 'rest', members: alike.flatMap((members) => members.slice(1)) },
    { name: 'management', members: alone },
  ];
  return waves.filter(({ members }) => members.length > 0);
}

/** A fleet's wave has one upgrade, so one of these may become several. `more` goes over each upgrade. */
export function fleetStageOf(stage: Stage, waves = usualWaves(stage), more: object = {}) {
  const { alike, alone } = groupsOf(stage.clusters);
  const [usual] = alike.toSorted((a, b) => b.length - a.length)[0] ?? alone;
  const upgradeOf = (member: StageMember | undefined) => ({ type: stage.type, ...member?.upgrade, ...more });
  const split = ({ name, members, settings }: Wave) => {
    const own = groupsOf(members);
    return [...own.alike, ...own.alone.map((member) => [member])].map((group, index, all) => ({
      name: all.length > 1 ? `${name}-${index + 1}` : name,
      ...settings,
      ...(keyOf(group[0]) !== keyOf(usual) && { upgrade: upgradeOf(group[0]) }),
      clusters: group.map(({ cluster, namespace, name }) => (name ? { cluster, namespace, name } : cluster)),
    }));
  };
  return { name: stage.name, upgrade: upgradeOf(usual), waves: waves.flatMap(split) };
}

/** Why each stage is there, by its name. */
export function commentsOf(stages: Stage[]): Record<string, string[]> {
  return Object.fromEntries(stages.map(({ name, why }) => [name, why.map(({ message }) => message)]));
}
