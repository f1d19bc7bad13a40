/** What a run keeps in the cluster. It holds no replica count and no Machine, so scaling leaves its digest alone. */
import type { KubeObject, ObjectRef } from '../../kube/objects.js';
import { sameMinor, sameVersion } from '../../lib/kubernetes-versions.js';
import type { GitPin } from '../../run/delivery/plan.js';
import type { HopAddons } from './addons/move.js';
import type { Edit } from './cluster/edits.js';
import { type Group, SLOTS, type TemplateSlot } from './cluster/group.js';
import type { ClassKey } from './cluster/types.js';

/** What decides whether Cluster API replaces a machine: the version, and the names of its templates. */
export interface GroupState {
  version?: string;
  infrastructure?: string;
  bootstrap?: string;
}

export interface ConfigEdits {
  edits: Edit[];
  undo: Edit[];
  /** As a move's. */
  via?: Edit[];
  /** For a MachinePool: the name of its new bootstrap configuration, which is among the hop's templates. */
  copy?: string;
}

/** One group in one hop. A group that stays as it is has a move too. */
export interface Move {
  id: string;
  from: GroupState;
  to: GroupState;
  /** In the rollback of a run that superseded another: what that one had left, where the group may still be. */
  via?: GroupState;
  /** For a MachinePool: the edits of the provider's pool, and whether they call for new instances. */
  pool?: { edits: Edit[]; undo: Edit[]; replaces: boolean };
  /** Edits of the group's own object, in the write that moves it: a control plane's bootstrap configuration, or the name of a MachinePool's. */
  config?: ConfigEdits;
  /** A template in `from` was edited in place, so going back to it does not bring the old machines back. */
  edited?: boolean;
  /** In a ClusterClass cluster: its class, or a variable that this group sees, is changed. */
  varies?: boolean;
  /** Its templates come out the same all the same, so no Machine is replaced. */
  keepsMachines?: true;
  /** A pool sits this hop out, and catches up with the control plane in a later one. */
  skips?: true;
}

/** A variable of a ClusterClass cluster, or the override of one for a group. */
export interface VariableChange {
  /** Where the list of variables is. A pool is named, because its index may change. */
  scope: { list: 'machineDeployments' | 'machinePools'; name: string } | 'controlPlane' | 'cluster';
  name: string;
  before: unknown;
  after: unknown;
  /** As a move's. */
  via?: unknown[];
}

/** A change of ClusterClass. Each key is as the Cluster spells it. */
export interface Rebase {
  from: ClassKey;
  to: ClassKey;
  /** As a move's. */
  via?: ClassKey;
  /** The new class and its templates, each with the digest of the spec that was planned with. */
  objects?: { ref: ObjectRef; digest: string }[];
}

export interface Hop extends HopAddons {
  /** Under a ClusterClass: a gate or an add-on follows the control plane, so the workers are held on a new minor too. */
  holdsWorkers?: boolean;
  version?: string;
  /** The control plane, then the pools in the order in which they roll. */
  moves: Move[];
  /** The tag that the run must see afterwards, and the one that the control plane asked for before. */
  coreDNS?: { from?: string; to: string };
  /** The clones that the moves name. */
  templates: KubeObject[];
  topology?: {
    from: string;
    to: string;
    /** Where Cluster API chains several hops on its way to `to`: the version that this one gives the control plane. */
    step?: string;
    variables: VariableChange[];
    image?: string;
    class?: Rebase;
  };
  /** For the first hop of a run that supersedes another: the way back to where that one's hop began. */
  rollback?: Hop;
}

export interface Pinned {
  namespace: string;
  name: string;
  /** Of the Cluster object: one that was deleted and made again is another cluster. */
  uid: string;
  hops: Hop[];
  concurrency: number;
  keepTemplatesMs: number;
  readNodes: boolean;
  /** As the request has it. */
  inspect?: boolean;
  waived: string[];
  /** It takes over from another run, so it starts from a rollout that is half done. */
  superseding: boolean;
  git?: GitPin;
}

export function stateOf({ version, templates }: Group): GroupState {
  return { version, infrastructure: templates.infrastructure?.ref.name, bootstrap: templates.bootstrap?.ref.name };
}

export function sameState(a: GroupState, b: GroupState): boolean {
  return sameVersion(a.version, b.version) && SLOTS.every((slot) => a[slot] === b[slot]);
}

export function movesVersion({ from, to }: Move): boolean {
  return !sameVersion(from.version, to.version);
}

/** Where a group may be before the move is made. */
export function startsOf({ from, via }: Move): GroupState[] {
  return via ? [from, via] : [from];
}

export function movesMinor({ from, to }: Move): boolean {
  return !sameMinor(from.version, to.version);
}

export function isChange(move: Move): boolean {
  return touchesMachines(move) || move.config !== undefined || move.varies === true;
}

/** False for a move that changes only what the controller applies by itself, such as CoreDNS. */
export function touchesMachines(move: Move): boolean {
  return (
    startsOf(move).some((state) => !sameState(state, move.to)) ||
    move.pool !== undefined ||
    (move.varies === true && !move.keepsMachines)
  );
}

/** The name of what a slot holds after a move. */
export function nameAfter({ to, config }: Move, slot: TemplateSlot): string | undefined {
  return (slot === 'bootstrap' && config?.copy) || to[slot];
}

export function hopChanges({ moves, topology }: Hop): boolean {
  return moves.some(isChange) || topology?.from !== topology?.to;
}

/** Whether Cluster API would go on from this hop to another by itself. */
export function isOnTheWay({ topology }: Hop): boolean {
  return topology?.step !== undefined && topology.step !== topology.to;
}

/** The moves that change a group. */
export function changesOf(hops: Pick<Hop, 'moves'>[], { id }: Group): Move[] {
  return hops.flatMap(({ moves }) => moves.filter((move) => move.id === id && isChange(move)));
}

/** The arguments of a hop's steps. */
export interface HopArgs {
  /** From 0. */
  hop: number;
  /** Go back to where the hop began. */
  back?: boolean;
}

export function hopOf({ hops }: Pinned, index: number): Hop {
  const hop = hops[index];
  if (!hop) throw new Error(`The saved plan has no hop ${index + 1}.`);
  return hop;
}

export function describeState({ version, infrastructure, bootstrap }: GroupState): string {
  return [version, infrastructure, bootstrap].filter(Boolean).join(', ') || 'no version';
}
