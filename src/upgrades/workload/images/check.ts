/** An image holds its own kubelet, so a version that moves without it would boot the wrong Machine. Pure. */

import escapeRegExp from 'escape-string-regexp';
import { say } from '../../../api/reasons.js';
import { type Advice, advice, joined } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { WorkloadsConfig } from '../../../config/workloads.js';
import { dig, isJsonObject, type KubeObject } from '../../../kube/objects.js';
import { leavesOf, type Path } from '../../../kube/paths.js';
import { minorOf, minorsBetween, sameMinor } from '../../../lib/kubernetes-versions.js';
import { about, failure, finding, unknown } from '../../../run/checks.js';
import { installsOneOf } from '../bootstrap/version-text.js';
import { formatPath, same } from '../cluster/edits.js';
import { versionsOf } from '../cluster/group.js';
import { factAt, type GroupHop, isUnknown, type Part, specOf, type Unknown } from '../model/facts.js';
import { movesMinor, movesVersion } from '../pinned.js';
import { INSTALLS_VERSION } from '../templates/clone.js';
import { checkAwsLookup } from './eks.js';
import {
  hasManagedImage,
  hasOtherImageForms,
  imageNamePaths,
  imagePathsOf,
  knowsImageOf,
  likelyImagePaths,
  namedImagePaths,
  pinnedImage,
  pinOf,
} from './fields.js';
import { configureTheField, giveAnImage, nameTheField, renameTheImage, sayItInstalls } from './remedies.js';

export interface ImageContext {
  workloads: Pick<WorkloadsConfig, 'imageFields' | 'installsVersion'>;
  /** The Cluster's infrastructure or control plane, where that has a say in the images. */
  lookup?: KubeObject;
}

/** These fetch the Machine's version themselves, unless one of these fields says that the image has it. */
const FETCHING = /^(KThrees|RKE2|K0s|Talos|MicroK8s|CK8s)/;
const PREINSTALLED = ['airGapped', 'preInstalledK0s'];

/** Where a provider's format for looking an image up has the Machine's version. */
const LOOKS_UP = /\{\{\s*\.(K8s|Kubernetes)Version\s*\}\}/;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi;

const known = (part: Part | Unknown | undefined) => (isUnknown(part) ? undefined : part);

export function checkImages(model: GroupHop[], context: ImageContext): Check[] {
  const severalHops = model.some(({ index }) => index > 0);
  const firsts = new Map(model.toReversed().map((each) => [each.group, each]));
  return model.flatMap((each) => {
    const live = each.underClass?.template ?? known(firsts.get(each.group)?.before.infrastructure)?.object;
    return checkImage(each, { ...context, severalHops, live }).map((check) => about(each.group.id, check));
  });
}

type Context = ImageContext & { severalHops: boolean; live: KubeObject | undefined };

function checkImage(each: GroupHop, context: Context): Check[] {
  const { group, move, before, after } = each;
  const [part, version, { imageFields }] = [after.infrastructure, after.version, context.workloads];
  if (!part || !version || group.service === 'AKS' || bootstrapInstalls(each)) return [];
  // EKS chooses the patch, so an image for the minor serves it.
  const needsNew = group.service === 'EKS' ? movesMinor(move) : movesVersion(move);
  const cannotTell = ({ unknown: why }: Unknown) => {
    const text = say`${why} So it cannot tell whether the image of ${{ object: group.name }} fits ${{ version }}.`;
    return needsNew ? [unknown('pinned-image/unseen', text, 'Check the image yourself.')] : [];
  };
  if (isUnknown(part)) return cannotTell(part);
  const { object: template } = part;
  const [spec, was] = [specOf(part), known(before.infrastructure)];
  const [path, image] = [pinOf(template, spec, imageFields), pinnedImage(template, spec, imageFields)];
  const images = image ? [image] : likelyImagePaths(spec).map((likely) => String(dig(spec, ...likely)));
  if (hasManagedImage(template) || isSaidToInstall(template, images, context)) return [];
  if (!knowsImageOf(template, imageFields)) return needsNew ? checkUnknownProvider(each, part, context) : [];
  const facts = (path ? [path] : imagePathsOf(template, imageFields)).map((pin) => factAt(part, pin));
  const unseen = facts.find(isUnknown);
  if (unseen) return cannotTell(unseen);

  const moves = say`${{ object: group.name }} moves to ${{ version }}`;
  if (!path || !image || path[0] === 'amiVersion') {
    const named = namedImagePaths(template, imageFields);
    if (!needsNew) return [];
    if (!named && hasOtherImageForms(template)) return checkUnknownProvider(each, part, context);
    if (!named) return template.kind.startsWith('AWS') ? checkAwsLookup(each, part, context.lookup) : [];
    if (isLookedUp(spec)) return [];
    const text = say`${moves}, but its ${{ kind: template.kind }} has nothing at ${{ paths: named }}, which workloads.imageFields names.`;
    return [
      unknown(
        'pinned-image/named-field-empty',
        text,
        joined([advice`Correct that path, or list this one beside it.`, sayItInstalls(context.live ?? template)]),
      ),
    ];
  }
  const origins = facts.flatMap((fact) => (isUnknown(fact) ? [] : fact.origins));
  const kept = { group, underClass: each.underClass, version, severalHops: context.severalHops };
  const orInstalls = (way: Advice) => joined([way, sayItInstalls(context.live ?? template)]);
  const names = imageNamePaths(template, imageFields);
  // Only a name that has a version in it tells one Kubernetes from another.
  const versioned = namingsOf(names, was && specOf(was), each).flatMap((old) => (old.other ? [old.path] : []));
  const isKept =
    was && pinnedImage(was.object, specOf(was), imageFields) === image && !differIn(versioned, spec, specOf(was));
  const namings = namingsOf([path, ...names], spec, each);
  const wrong = namings.find(({ other }) => other);
  const remedy = () => orInstalls(wrong && wrong.path !== path ? renameTheImage(kept, wrong.path) : giveAnImage(kept));
  if ((!wrong && namings.some(({ fits }) => fits)) || (isKept && !needsNew)) return [];
  if (isKept) {
    // A class may name its images by the minor, and so derive the same one for every patch.
    if (!movesMinor(move) && origins.some((origin) => origin.from === 'patch' && origin.followsVersion)) return [];
    return [failure('pinned-image/kept', say`${moves}, but keeps its pinned image ${{ image }}.`, remedy())];
  }
  return wrong ? [namedForOther(each, wrong, remedy())] : [];
}

type Naming = { path: Path; image: string; fits: boolean; other?: string };

function namingsOf(paths: Path[], spec: unknown, { group, after }: GroupHop): Naming[] {
  return paths.map((path) => {
    const value = dig(spec, ...path) ?? '';
    const image = isJsonObject(value) ? JSON.stringify(value) : String(value);
    const [fits, other] = namedVersions(image, after.version ?? '', group.service === 'EKS');
    return { path, image, fits, other };
  });
}

function namedForOther({ group, move, after: { version } }: GroupHop, { image, other }: Naming, remedy: Advice): Check {
  const text = say`The new image of ${{ object: group.name }}, ${{ image }}, is named for ${{ named: other }}, but is to run ${{ version }}.`;
  return finding(movesVersion(move) ? 'fail' : 'warn', 'pinned-image/named-for-other-version', text, remedy);
}

function differIn(paths: Path[], one: unknown, other: unknown): boolean {
  return paths.some((path) => !same(dig(one, ...path), dig(other, ...path)));
}

function isLookedUp(spec: unknown): boolean {
  const likely = likelyImagePaths(spec);
  const isFormat = (path: Path) => path.some((key) => /lookup/i.test(String(key)));
  // An image that is named beside a format wins.
  return likely.every(isFormat) && likely.some((path) => LOOKS_UP.test(String(dig(spec, ...path))));
}

/** Whether an image is named for this version and, if not, for which other Kubernetes. An OS has versions too. */
function namedVersions(image: string, version: string, byMinor: boolean): [fits: boolean, other?: string] {
  const named = [
    ...image.replace(UUID, '').matchAll(/(?<![\d.])1(?:[._-]|dot)(\d\d)(?:(?:[._-]|dot)(\d{1,2}))?(?!\d)/g),
  ]
    .map(([, minor, patch]) => `v1.${minor}${patch ? `.${patch}` : ''}`)
    .filter((each) => Math.abs(minorsBetween(each, version)) <= 4);
  const isMinor = (each: string) => each === minorOf(version) || (byMinor && sameMinor(each, version));
  if (named.some((each) => each === version.replace(/[-+].*/, '') || (byMinor && isMinor(each)))) return [true];
  return [false, named.some(isMinor) ? undefined : named[0]];
}

function bootstrapInstalls({ group, before, after }: GroupHop): boolean {
  const part = known(after.bootstrap);
  if (!part) return false;
  const isPreinstalled = ({ path, value }: { path: unknown[]; value: unknown }) =>
    value === true && PREINSTALLED.includes(String(path.at(-1)));
  if (FETCHING.test(part.object.kind)) return ![...leavesOf(specOf(part))].some(isPreinstalled);
  // One that would install the old version is a finding of its own, and a new image would not mend it.
  return installsOneOf(specOf(part), versionsOf(group, before.version, after.version));
}

function isSaidToInstall({ kind, metadata }: KubeObject, images: string[], { workloads }: Context): boolean {
  const matches = (pattern: string) =>
    images.some((image) => new RegExp(`^${pattern.split('*').map(escapeRegExp).join('.*')}$`).test(image));
  const listed = workloads.installsVersion?.some((pattern) => pattern === kind || matches(pattern));
  return listed || metadata.annotations?.[INSTALLS_VERSION] === 'true';
}

function checkUnknownProvider(each: GroupHop, part: Part, context: Context): Check[] {
  const { group, before, after, underClass } = each;
  const [spec, was] = [specOf(part), known(before.infrastructure)];
  const likely = likelyImagePaths(spec);
  const namings = namingsOf(likely, spec, each);
  const isNew = was && differIn(likely, spec, specOf(was));
  const wrong = namings.find(({ other }) => other);
  const kept = { group, underClass, version: after.version ?? '', severalHops: context.severalHops };
  if (isNew && wrong) return [namedForOther(each, wrong, renameTheImage(kept, wrong.path))];
  const isSeen = !likely.some((path) => isUnknown(factAt(part, path)));
  if (isNew || (isSeen && (isLookedUp(spec) || (!wrong && namings.some(({ fits }) => fits))))) return [];
  const perhaps = likely[0] ? say` It may be ${{ path: formatPath(likely[0]) }}, which stays.` : '';
  const text = say`${{ object: group.name }} moves to ${{ version: after.version }}, and pawl does not know where ${{ kind: part.object.kind }} keeps its image.${perhaps}`;
  const isWritable = part.fields.every(
    ({ origin }) => !isUnknown(origin) && ['object', 'request'].includes(origin.from),
  );
  const name = isWritable
    ? nameTheField(group, part.object, spec, context.severalHops ? after.version : undefined)
    : configureTheField(part.object);
  return [unknown('pinned-image/unknown-field', text, joined([name, sayItInstalls(context.live ?? part.object)]))];
}
