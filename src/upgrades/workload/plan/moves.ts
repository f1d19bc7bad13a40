/** Decides, hop by hop, what each group of a cluster without a ClusterClass is changed to. Pure. */
import { Refusal } from '../../../api/errors.js';
import { listed } from '../../../api/reasons.js';
import { dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';
import type { Findings } from '../checks/findings.js';
import { hasAnnotation, TEMPLATE_SPEC } from '../cluster/contract.js';
import { bootstrapSpecFor, replacesInstances, speltLike } from '../cluster/distributions.js';
import { applyEdits, editsBetween, parsePath } from '../cluster/edits.js';
import { imageEdits, imagePathsOf, knowsImageOf, pinnedImage, staleCompanion } from '../cluster/images.js';
import { type Group, SLOTS, type Slot } from '../cluster/observe.js';
import { PAUSED_BY_PAWL } from '../cluster/pool-marks.js';
import { type Schema, typed } from '../cluster/schema.js';
import { sameVersion } from '../cluster/versions.js';
import { type Hop, type Move, movesVersion, type State, stateOf } from '../pinned.js';
import { cloneOf, hasSpec } from '../templates/clone.js';
import { type HopRequest, withVersion } from './route.js';
import { groupNamed } from './targets.js';

/** A group, with the objects that describe its machines. */
export interface GroupSources {
  group: Group;
  /** For a MachinePool, `infrastructure` is the provider's live pool. */
  sources: Partial<Record<Slot, KubeObject>>;
  /** Of the infrastructure source. */
  schema?: Schema;
  /** The templates that were edited in place, where a rotation was asked for. */
  edited: Slot[];
}

interface Planning {
  cluster: KubeObject;
  groups: Group[];
  stops: HopRequest[];
  findings: Findings;
  /** A run that this one supersedes may have left some groups on another image. */
  superseding: boolean;
}

export function planHops(
  cluster: KubeObject,
  subjects: GroupSources[],
  stops: HopRequest[],
  findings: Findings,
  superseding: boolean,
): Hop[] {
  const planning = { cluster, groups: subjects.map(({ group }) => group), stops, findings, superseding };
  // Each hop starts from what the one before it leaves.
  const standing = subjects.map((subject) => ({
    ...subject,
    sources: { ...subject.sources },
    state: stateOf(subject.group),
  }));
  return stops.map((stop) => {
    checkImageFits(standing, stop, planning);
    const templates = new Map<string, KubeObject>();
    const moves = standing.map((subject) => {
      const move = planMove(subject, subject.state, stop, planning, (clone) => templates.set(nameOf(clone), clone));
      Object.assign(subject, { state: move.to, edited: [] });
      return move;
    });
    return { version: stop.version, moves, templates: [...templates.values()] };
  });
}

function rootOf({ role }: Group): string[] {
  return role === 'pool' ? ['spec'] : TEMPLATE_SPEC;
}

function imageOf({ group, sources: { infrastructure } }: GroupSources): string | undefined {
  return infrastructure && pinnedImage(infrastructure, dig(infrastructure, ...rootOf(group)));
}

function settingsFor(group: Group, stop: HopRequest, { groups, findings }: Planning) {
  return stop.set.filter(
    ({ target }) => !target || findings.attempt(() => groupNamed(groups, target, 'set')) === group,
  );
}

/** Advances `subject.sources` to what the move leaves. */
function planMove(
  subject: GroupSources,
  from: State,
  stop: HopRequest,
  planning: Planning,
  make: (clone: KubeObject) => void,
): Move {
  const { group, sources } = subject;
  const version =
    !stop.version || sameVersion(stop.version, from.version) ? from.version : speltLike(from.version, stop.version);
  const move: Move = { id: group.id, from, to: { ...from, version } };
  const imageBefore = imageOf(subject);
  const before = sources.infrastructure;
  const after = planning.findings.attempt(() => editSource(subject, stop, version, planning)) ?? before;

  if (group.role === 'pool' && before && after) {
    sources.infrastructure = after;
    const [edits, undo] = [editsBetween(before, after), editsBetween(after, before)];
    const leftPaused = stop === planning.stops[0] && hasAnnotation(before, PAUSED_BY_PAWL);
    const reimaged = leftPaused || !knowsImageOf(before) || imageOf(subject) !== imageBefore;
    const replaces = reimaged && replacesInstances(group.service);
    if (edits.length > 0 || leftPaused) move.pool = { edits, undo, replaces };
  } else {
    for (const slot of SLOTS) {
      const source = sources[slot];
      const spec =
        slot === 'infrastructure'
          ? after?.spec
          : source && bootstrapSpecFor(source, movesVersion(move) ? version : undefined);
      const edited = subject.edited.includes(slot);
      if (!source || (!edited && hasSpec(source, spec, planning.cluster))) continue;
      const clone = cloneOf(source, spec, planning.cluster);
      make(clone);
      sources[slot] = clone;
      move.to[slot] = clone.metadata.name;
      if (edited) move.edited = true;
    }
  }
  // AKS has no image to pin.
  if (before && movesVersion(move) && group.service !== 'AKS')
    checkImageMoves(subject, before, imageBefore, stop, planning);
  return move;
}

function editSource(
  subject: GroupSources,
  stop: HopRequest,
  version: string | undefined,
  planning: Planning,
): KubeObject | undefined {
  const { group, schema } = subject;
  const source = subject.sources.infrastructure;
  const settings = settingsFor(group, stop, planning);
  const targeted = settings.some(({ target }) => target);
  if (!source) {
    if (!targeted || group.templates.infrastructure || group.providerPool) return undefined;
    const message = `${nameOf(group.object)} has no machine template to change.`;
    throw new Refusal({ check: 'set', message, remedy: 'Leave it out of --set.' });
  }
  if (stop.image && !knowsImageOf(source) && !targeted) {
    throw new Refusal({
      check: 'image',
      message: `pawl does not know where ${source.kind} keeps its image.`,
      remedy: `Name the field: --set ${group.id}:PATH=VALUE.`,
    });
  }
  const root = rootOf(group);
  const spec = dig(source, ...root);
  const image = stop.image ?? (imageOf(subject) === undefined ? undefined : stop.listedImage);
  const forImage = image ? imageEdits(source, withVersion(image, version), spec) : [];
  const edits = [
    ...forImage
      .filter(({ path, value }) => value !== null || dig(spec, ...path) !== undefined)
      .map(({ path, value }) => ({ path: [...root, ...path], value })),
    ...settings.map(({ path, value }) => ({ path: pathBelow(root, path), value: withVersion(value, version) ?? null })),
  ];
  const edited = applyEdits(
    source,
    edits.map((edit) => typed(edit, schema, source.kind)),
  );
  const stale = staleCompanion(source, spec, dig(edited, ...root));
  if (stale) {
    const message = `The image of ${nameOf(group.object)} changes, but its ${stale} does not.`;
    throw new Refusal({ check: 'image', message, remedy: `Add --set ${stale}=VALUE.` });
  }
  return edited;
}

/** A pinned image holds its own kubelet, so a version that moves without it leaves the kubelets where they are. */
function checkImageMoves(
  subject: GroupSources,
  before: KubeObject,
  image: string | undefined,
  stop: HopRequest,
  planning: Planning,
) {
  const { group } = subject;
  const name = nameOf(group.object);
  const several = planning.stops.length > 1;
  const remedy = several
    ? `Give each hop its image: --via VERSION=IMAGE and --image, or an --image with {version} in it.`
    : 'Add --image, unless the image installs the version that it is told to.';
  if (knowsImageOf(before)) {
    if (image === undefined || imageOf(subject) !== image) return;
    const message = `${name} moves to ${stop.version}, but keeps its pinned image ${image}.`;
    planning.findings.add(several ? 'fail' : 'warn', 'pinned-image', message, remedy);
  } else if (settingsFor(group, stop, planning).length === 0) {
    const setElsewhere = planning.stops.some((other) => settingsFor(group, other, planning).length > 0);
    planning.findings.add(
      setElsewhere ? 'fail' : 'warn',
      'pinned-image',
      `${name} moves to ${stop.version} with no change to its ${before.kind}, whose image may be pinned.`,
      `If it is, add --set ${group.id}@${stop.version}:PATH=VALUE.`,
    );
  }
}

/** `--image` goes to every group, which is wrong where they differ on purpose. */
function checkImageFits(standing: (GroupSources & { state: State })[], stop: HopRequest, planning: Planning): void {
  const { image = stop.listedImage, version } = stop;
  if (!image) return;
  const { findings } = planning;
  if (stop.image && !standing.some(({ sources }) => sources.infrastructure)) {
    findings.fail('image', 'Nothing in this cluster has a machine image.', 'Leave out --image.');
  }
  const takers = standing.filter((subject) => subject.sources.infrastructure && !hasOwnImage(subject, stop, planning));
  const images = [...new Set(takers.flatMap((taker) => imageOf(taker) ?? []))];
  if (stop.image && images.length > 1) {
    const message = `One image replaces several different ones: ${listed(images, 3)}.`;
    const behind = takers.filter((taker) => imageOf(taker) !== withVersion(image, version ?? taker.state.version));
    const level = differOnPurpose(behind) && !planning.superseding ? 'fail' : 'warn';
    const pool = planning.stops.length > 1 ? `POOL@${version}` : 'POOL';
    findings.add(level, 'mixed-images', message, `Give a pool its own with --set ${pool}:PATH=VALUE.`);
  } else if (!stop.image && differOnPurpose(takers)) {
    // Nobody typed this image, so nobody has thought of the pool that needs another.
    const message = `The version list's image for ${version} would replace several different ones: ${listed(images, 3)}.`;
    findings.fail('image', message, 'Give a pool its own with --set POOL:PATH=VALUE, or give --image for all.');
  }
  const versions = [...new Set(takers.flatMap(({ state }) => version ?? state.version ?? []))];
  if (versions.length > 1 && withVersion(image, 'v') === image) {
    const message = `One image cannot fit the versions ${listed(versions, 3)}.`;
    findings.fail('image', message, 'Add --kubernetes-version, or put {version} in the image.');
  }
  const [only] = versions;
  const named = /(?:^|[^\d.])v(1\.\d+\.\d+)/.exec(image)?.[1];
  if (named && only && versions.length === 1 && !only.startsWith(`v${named}`)) {
    findings.warn('image', `The image ${image} is named for v${named}, but is to run ${only}.`);
  }
}

/** Where pawl does not know the field, any setting for this group alone may be its image. */
function hasOwnImage({ group, sources: { infrastructure } }: GroupSources, stop: HopRequest, planning: Planning) {
  const root = rootOf(group);
  const pins = (infrastructure ? imagePathsOf(infrastructure) : []).map((path) => [...root, ...path]);
  const writesImage = (path: Path) => pins.some((pin) => path.every((key, index) => key === (pin[index] ?? key)));
  return settingsFor(group, stop, planning).some(
    ({ target, path }) =>
      target && (pins.length === 0 || planning.findings.attempt(() => writesImage(pathBelow(root, path)))),
  );
}

function pathBelow(root: string[], text: string): Path {
  const parsed = parsePath(text);
  return parsed[0] === 'spec' ? parsed : [...root, ...parsed];
}

/** Groups that an unfinished upgrade has left on different versions differ in their images anyway. */
function differOnPurpose(takers: (GroupSources & { state: State })[]): boolean {
  const pinned = takers.filter((taker) => imageOf(taker) !== undefined);
  return pinned.some((a) =>
    pinned.some((b) => sameVersion(a.state.version, b.state.version) && imageOf(a) !== imageOf(b)),
  );
}
