/** Decides, hop by hop, what each group of a cluster without a ClusterClass is changed to. Pure. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { ImageFields } from '../../../config/workloads.js';
import { dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import { leavesOf, overlap, type Path, startsWith } from '../../../kube/paths.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { about, failure, unknown, unlessRefused } from '../../../run/checks.js';
import { CONFIG_REF } from '../bootstrap/pool-config.js';
import { hasAnnotation } from '../cluster/contract.js';
import { replacesInstances, withVendorSuffix } from '../cluster/distributions.js';
import { applyEdits, type Edit, editsBetween, parsePath, type Schema, same, typed } from '../cluster/edits.js';
import { type BySlot, type Group, type GroupSources, rootOf, SLOTS, type TemplateSlot } from '../cluster/group.js';
import { PAUSED_BY_PAWL } from '../cluster/pool-marks.js';
import type { Cluster } from '../cluster/types.js';
import { checkImageFits, checkPoolImages, imageFor, type Taker } from '../images/choice.js';
import {
  hasManagedImage,
  imageEdits,
  imagePathsOf,
  knowsImageOf,
  pinnedImage,
  staleCompanion,
} from '../images/fields.js';
import { nameTheField } from '../images/remedies.js';
import type { Setting, UpgradeWorkloadClusterInput } from '../input.js';
import { setOption } from '../options.js';
import { type GroupState, type Hop, type Move, movesVersion, stateOf } from '../pinned.js';
import { satOutBy } from '../skip/pools.js';
import { cloneOf, hasSpec } from '../templates/clone.js';
import { editBootstrap } from './bootstrap.js';
import { groupNamed } from './group-names.js';
import { type HopRequest, withVersion } from './route.js';

export interface EditableGroup extends GroupSources {
  /** Of what holds each slot. */
  schemas?: BySlot<Schema>;
  /** The templates that were edited in place, where a rotation was asked for. */
  edited: TemplateSlot[];
}

export interface MoveOptions {
  input?: Partial<UpgradeWorkloadClusterInput>;
  imageFields?: ImageFields;
  /** The run that this one supersedes may have left some groups on another image. */
  superseding?: boolean;
}

/** A group as the hops so far leave it. `object` is its own, which for a control plane holds the bootstrap configuration. */
interface Current extends EditableGroup {
  state: GroupState;
  object: KubeObject;
  hasMoved?: boolean;
  /** For each hop, whether it can sit that out. */
  satOut: boolean[];
  /** The settings of the hops that it has sat out. */
  owed: GroupSetting[];
  /** As it was when no pool had yet sat a hop out, so that images are compared at one version. */
  taker?: Taker;
}

/** A `--set` for one group. The path of one for the bootstrap configuration starts there. */
type GroupSetting = Edit & { slot: TemplateSlot; targeted: boolean };

/** A hop's request, with each `--set` given to the groups that it is for. */
interface Request extends HopRequest, MoveOptions {
  cluster: Cluster;
  settings: Map<Group, GroupSetting[]>;
}

/** What a control plane's controller applies by itself, with no new Machine. */
const APPLIED_IN_PLACE = ['spec', 'kubeadmConfigSpec', 'clusterConfiguration', 'dns'];

export function planHops(cluster: Cluster, groups: EditableGroup[], route: HopRequest[], options: MoveOptions = {}) {
  const checks: Check[] = [];
  const all = groups.map(
    (each): Current => ({
      ...each,
      sources: { ...each.sources },
      state: stateOf(each.group),
      object: each.group.object,
      satOut: satOutBy(each.group, route),
      owed: [],
    }),
  );
  const skippable = new Set<Move>();
  const hops = route.map((asked, index): Hop => {
    const request: Request = { ...asked, ...options, cluster, settings: settingsByGroup(groups, asked.set, checks) };
    const staying = new Set(all.filter(({ satOut }) => options.input?.workersSkipMinors && satOut[index]));
    for (const each of all) {
      each.taker ??= { version: each.state.version, pinned: imageOf(each, request) };
      const due = [...each.owed, ...(request.settings.get(each.group) ?? [])];
      request.settings.set(each.group, due);
      each.owed = staying.has(each) ? due : [];
    }
    checks.push(...checkImages(all, staying, request, route.length > 1));
    const templates = new Map<string, KubeObject>();
    const moves = all.map((current): Move => {
      const { group, state: from, sources } = current;
      if (staying.has(current)) return { id: group.id, from, to: from, skips: true };
      if (staying.size === 0) current.taker = undefined;
      const stays = !request.version || sameVersion(request.version, from.version);
      const version = stays ? from.version : withVendorSuffix(from.version, request.version ?? '');
      const move: Move = { id: group.id, from, to: { ...from, version } };
      const after = {
        infrastructure: unlessRefused(checks, () => editSource(current, request, version)) ?? sources.infrastructure,
        bootstrap: unlessRefused(checks, () => editConfig(current, request, move)),
      };
      if (group.role === 'pool') editPool(current, move, after.infrastructure, request);
      if (current.satOut[index]) skippable.add(move);
      const clones = (group.role === 'pool' ? copyConfig : rotate)(current, move, after, cluster);
      for (const clone of clones) templates.set(nameOf(clone), clone);
      Object.assign(current, { state: move.to, edited: [], hasMoved: true });
      return move;
    });
    return { version: request.version, moves, templates: [...templates.values()] };
  });
  return { hops, checks, skippable };
}

function settingsByGroup(groups: EditableGroup[], set: Setting[], checks: Check[]): Request['settings'] {
  const settings: Request['settings'] = new Map(groups.map(({ group }) => [group, []]));
  for (const { target, path, value } of set) {
    unlessRefused(checks, () => {
      const named = target && groupNamed([...settings.keys()], target, 'set');
      for (const each of groups.filter(({ group }) => !named || group === named)) {
        const place = placeOf(each, parsePath(path), Boolean(target));
        if (place) settings.get(each.group)?.push({ ...place, value, targeted: Boolean(target) });
      }
    });
  }
  return settings;
}

/** Undefined where a setting for all groups does not concern this one. */
function placeOf({ group, schemas }: EditableGroup, path: Path, targeted: boolean) {
  const root = rootOf(group);
  const fields = root.reduce((schema, key) => schema?.properties?.[key], schemas?.infrastructure)?.properties;
  const [first, ...rest] = path;
  if (first !== 'bootstrap' || rest.length === 0 || fields?.bootstrap)
    return { slot: 'infrastructure' as const, path: first === 'spec' ? path : [...root, ...path] };
  const isForControlPlane = rest[0] === 'clusterConfiguration' || rest[0] === 'initConfiguration';
  return !targeted && isForControlPlane && group.role !== 'controlPlane'
    ? undefined
    : { slot: 'bootstrap' as const, path: rest };
}

function settingsOf({ settings }: Request, group: Group, slot: TemplateSlot): GroupSetting[] {
  return (settings.get(group) ?? []).filter((each) => each.slot === slot);
}

function imageOf({ group, sources: { infrastructure } }: GroupSources, { imageFields }: Request): string | undefined {
  return infrastructure && pinnedImage(infrastructure, dig(infrastructure, ...rootOf(group)), imageFields);
}

/** Adds the edits of the provider's pool to the move, and advances `current.sources`. */
function editPool(current: Current, move: Move, after: KubeObject | undefined, request: Request) {
  const [before, image] = [current.sources.infrastructure, imageOf(current, request)];
  if (!before || !after) return;
  current.sources.infrastructure = after;
  const [edits, undo] = [editsBetween(before, after), editsBetween(after, before)];
  const leftPaused = !current.hasMoved && hasAnnotation(before, PAUSED_BY_PAWL);
  const reimaged = leftPaused || !knowsImageOf(before, request.imageFields) || imageOf(current, request) !== image;
  const replaces = reimaged && replacesInstances(current.group.service);
  if (edits.length > 0 || leftPaused) move.pool = { edits, undo, replaces };
}

/** Returns the copy of a MachinePool's bootstrap configuration that the move needs, if any, and points it at that. */
function copyConfig({ sources }: Current, move: Move, { bootstrap }: BySlot<KubeObject>, cluster: Cluster) {
  const source = sources.bootstrap;
  if (!source || !bootstrap || same(source.spec, bootstrap.spec)) return [];
  const copy = cloneOf(source, bootstrap.spec, cluster);
  const naming = ({ metadata }: KubeObject) => [{ path: [...CONFIG_REF, 'name'], value: metadata.name }];
  move.config = { edits: naming(copy), undo: naming(source), copy: copy.metadata.name };
  move.pool ??= { edits: [], undo: [], replaces: false };
  sources.bootstrap = copy;
  return [copy];
}

/** Returns the new templates that the move needs, points it at them, and advances `current`. */
function rotate(current: Current, move: Move, after: BySlot<KubeObject>, cluster: Cluster): KubeObject[] {
  const { group, sources, edited, object } = current;
  const next = (group.role === 'controlPlane' && after.bootstrap) || object;
  const edits = editsBetween(object, next);
  if (edits.length > 0) move.config = { edits, undo: editsBetween(next, object) };
  current.object = next;
  // A Machine does not say which configuration it booted with, so a new template's name tells the new from the old.
  const bootedWith = (each: KubeObject) =>
    [...leavesOf(each)].filter(({ path }) => !startsWith(path, APPLIED_IN_PLACE));
  const needsName = !movesVersion(move) && edits.length > 0 && !same(bootedWith(object), bootedWith(next));
  return SLOTS.flatMap((slot) => {
    const source = sources[slot];
    if (!source) return [];
    const spec = (after[slot] ?? source).spec;
    if (edited.includes(slot)) move.edited = true;
    else if (hasSpec(source, spec, cluster) && !needsName) return [];
    const clone = cloneOf(source, spec, cluster);
    sources[slot] = clone;
    move.to[slot] = clone.metadata.name;
    return clone;
  });
}

/** What holds the bootstrap configuration, with the hop's repairs and settings. */
function editConfig({ group, sources, object, schemas }: Current, request: Request, move: Move) {
  const holder = group.role === 'controlPlane' && !group.hosted ? object : sources.bootstrap;
  const settings = settingsOf(request, group, 'bootstrap');
  if (!holder && settings.some(({ targeted }) => targeted)) {
    const text = say`${{ object: group.name }} has no bootstrap configuration to change.`;
    throw refusal('set/no-bootstrap', text, advice`Leave it out of ${option('set')}.`);
  }
  const edits = settings.map(({ path, value }) => ({ path, value: withVersion(value, move.to.version) ?? null }));
  return (
    holder && editBootstrap({ group, move, holder, schema: schemas?.bootstrap, input: request.input ?? {} }, edits)
  );
}

/** The infrastructure source with the hop's image and settings. */
function editSource(current: Current, request: Request, version: string | undefined): KubeObject | undefined {
  const { group, schemas } = current;
  const source = current.sources.infrastructure;
  const settings = settingsOf(request, group, 'infrastructure');
  const targeted = settings.some((each) => each.targeted);
  if (!source) {
    if (!targeted || group.templates.infrastructure || group.providerPool) return undefined;
    const text = say`${{ object: group.name }} has no machine template to change.`;
    throw refusal('set/no-template', text, advice`Leave it out of ${option('set')}.`);
  }
  const root = rootOf(group);
  const spec = dig(source, ...root);
  const choice = imageFor(request, request.cluster, group);
  if (choice && !choice.listed && !knowsImageOf(source, request.imageFields) && !targeted) {
    const managed = say`The cloud chooses the image of ${{ object: group.name }} by its version.`;
    if (hasManagedImage(source)) throw refusal('image/managed', managed, advice`Leave out ${option('image')}.`);
    const text = say`pawl does not know where ${{ kind: source.kind }} keeps its image.`;
    throw refusal('image/unknown-field', text, nameTheField(group, source, spec));
  }
  const image = choice?.listed && imageOf(current, request) === undefined ? undefined : choice?.image;
  const edits = [
    ...(image ? imageEdits(source, withVersion(image, version), spec, request.imageFields) : [])
      .filter(({ path, value }) => value !== null || dig(spec, ...path) !== undefined)
      .map(({ path, value }) => ({ path: [...root, ...path], value })),
    ...settings.map(({ path, value }) => ({ path, value: withVersion(value, version) ?? null })),
  ].map((edit) => typed(edit, schemas?.infrastructure, source.kind));
  const edited = applyEdits(source, edits);
  const path = staleCompanion(source, spec, dig(edited, ...root));
  // To give the old value again says that it fits the new image too.
  if (!path || settings.some((each) => same(each.path, [...root, ...parsePath(path)]))) return edited;
  const text = say`The image of ${{ object: group.name }} changes, but its ${{ path }} does not.`;
  throw refusal('image/stale-companion', text, advice`Add ${setOption({ path })}.`);
}

function checkImages(all: Current[], staying: Set<Current>, request: Request, severalHops: boolean): Check[] {
  const { cluster } = request;
  const choiceOf = ({ group }: Current) => imageFor(request, cluster, group);
  const checks = checkPoolImages(
    request,
    cluster,
    all.map(({ group }) => group),
  );
  const isFor = (each: Current) => choiceOf(each)?.listed === false;
  if (all.some(isFor) && !all.some((each) => isFor(each) && (each.sources.infrastructure || !each.group.hosted))) {
    const text = 'Nothing that the image is for has a machine image.';
    checks.push(failure('image/no-machines', text, advice`Leave out ${option('image')}.`));
  }
  for (const { group } of all.filter(isFor)) {
    if (group.hosted || group.templates.infrastructure || group.providerPool) continue;
    const text = say`pawl finds no machine template of ${{ object: group.name }}, so that does not get the new image.`;
    checks.push(
      about(group.id, unknown('pinned-image/not-given', text, "Change its image with its provider's own fields.")),
    );
  }
  const takers = all
    .filter((each) => each.sources.infrastructure && !choiceOf(each)?.own && !setsImage(each, request))
    .flatMap((each) => (!staying.has(each) && each.taker) || []);
  return [...checks, ...checkImageFits(takers, request, severalHops, request.superseding ?? false)];
}

/** Where pawl does not know the field, any setting for this group alone may be its image. */
function setsImage({ group, sources: { infrastructure } }: GroupSources, request: Request): boolean {
  const paths = infrastructure ? imagePathsOf(infrastructure, request.imageFields) : [];
  const pins = paths.map((path) => [...rootOf(group), ...path]);
  const writesImage = (path: Path) => pins.some((pin) => overlap(pin, path));
  const settings = settingsOf(request, group, 'infrastructure');
  return settings.some(({ targeted, path }) => targeted && (pins.length === 0 || writesImage(path)));
}
