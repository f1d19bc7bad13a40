import { isDeepStrictEqual } from 'node:util';
import { satisfies } from '../../../../kube/compare.js';
import { indexOf, type KubeObject, keyOf, type ObjectIndex } from '../../../../kube/objects.js';
import { type Container, isDeployment, splitImage } from '../../../../kube/workloads.js';
import { dig, isJsonObject, type JsonObject } from '../../../../lib/json.js';
import { formatFlags, isGate, parseFlags } from './flags.js';
import { at, carryEntries, isGiven, isUserSet, mapSides, type SettingsReport, type Sides } from './three-way.js';

const SCHEDULING = [
  ...['nodeSelector', 'affinity', 'topologySpreadConstraints', 'priorityClassName', 'runtimeClassName'],
  ...['hostNetwork', 'hostAliases', 'dnsConfig'],
];

const TUNING = ['livenessProbe', 'readinessProbe', 'startupProbe', 'securityContext', 'imagePullPolicy', 'command'];

/** Written by tools, not chosen by a user. Those that others own survive a write anyway. */
const BOOKKEEPING =
  /^(kubectl|deployment)\.kubernetes\.io\/|clusterctl\.cluster\.x-k8s\.io|^app\.kubernetes\.io\/version$/;

export interface Comparison {
  base: KubeObject[];
  live: ObjectIndex;
  target: KubeObject[];
  marked: KubeObject[];
  /** Whether the configuration says where this image comes from. */
  isOverridden(imageName: string): boolean;
}

type Report = SettingsReport & Pick<Comparison, 'isOverridden'>;

/** The new release with what the user set on the installed one. Pure. */
export function carrySettings(comparison: Comparison): SettingsReport & { objects: KubeObject[] } {
  const { base, live, target, marked, isOverridden } = comparison;
  const [bases, marks] = [indexOf(base), indexOf(marked)];
  const all: SettingsReport = { kept: [], dropped: [] };
  const objects = target.map((object) => {
    const key = keyOf(object);
    const sides = { base: bases.get(key), live: live.get(key), target: object, marked: marks.get(key) };
    const carry = isDeployment(object) ? carryDeployment : CARRIERS[object.kind];
    if (!sides.base || !sides.live || !carry) return object;
    const report: Report = { kept: [], dropped: [], isOverridden };
    const result = structuredClone(object);
    carry(result, sides, report);
    all.kept.push(...report.kept.map((line) => `${object.metadata.name}: ${line}`));
    all.dropped.push(...report.dropped.map((line) => `${object.metadata.name}: ${line}`));
    return result;
  });
  return { ...all, objects };
}

const CARRIERS: Record<string, (result: KubeObject, sides: Sides, report: Report) => void> = {
  Secret: (result, sides, report) => carryMap(result, sides, 'data', report, 'credential'),
  ConfigMap: (result, sides, report) => carryMap(result, sides, 'data', report, 'setting'),
  ServiceAccount: (result, sides, report) => {
    carryMap(result.metadata as unknown as JsonObject, at(sides, 'metadata'), 'annotations', report, 'annotation');
    carryList(result, sides, 'imagePullSecrets', report);
  },
};

function carryDeployment(result: KubeObject, sides: Sides, report: Report): void {
  const spec = result.spec as JsonObject;
  // Zero is what an interrupted upgrade leaves, not a setting.
  if (dig(sides.live, 'spec', 'replicas') !== 0) carryValue(spec, at(sides, 'spec'), 'replicas', report);

  carryChanges(spec, at(sides, 'spec'), 'strategy', report, 'whole');

  const template = spec.template as { metadata: JsonObject; spec: JsonObject };
  const metadata = at(sides, 'spec', 'template', 'metadata');
  carryMap(template.metadata, metadata, 'annotations', report, 'pod annotation');
  carryMap(template.metadata, metadata, 'labels', report, 'pod label', dig(spec, 'selector', 'matchLabels'));

  const pod = at(sides, 'spec', 'template', 'spec');
  for (const field of SCHEDULING) carryValue(template.spec, pod, field, report);
  for (const field of ['securityContext', 'dnsPolicy', 'terminationGracePeriodSeconds'])
    carryChanges(template.spec, pod, field, report);
  for (const field of ['tolerations', 'imagePullSecrets', 'volumes']) carryList(template.spec, pod, field, report);
  for (const field of ['initContainers', 'containers']) {
    for (const container of (template.spec[field] ?? []) as Container[]) {
      const same = mapSides(at<Container[]>(pod, field), (list) => list?.find(({ name }) => name === container.name));
      if (same.base && same.live) carryContainer(container, same, report);
    }
    carryList(template.spec, pod, field, report, 'additions');
  }
}

function carryContainer(result: Container, sides: Sides<Container>, report: Report): void {
  const image = report.isOverridden(splitImage(result.image).name) ? undefined : movedImage(at<string>(sides, 'image'));
  if (image) {
    result.image = image;
    report.kept.push(`image registry ${splitImage(image).repository}`);
  }
  carryValue(result, sides, 'resources', report);
  for (const field of TUNING) carryChanges(result, sides, field, report);
  for (const field of ['env', 'envFrom', 'volumeMounts', 'ports']) carryList(result, sides, field, report);

  const flags = mapSides(sides, (container) => parseFlags(container?.args));
  for (const [name, [word = '']] of flags.live ?? []) {
    // A flag may name an image too, whose tag must follow the release.
    const values = mapSides(flags, (side) => /=(\S+\/\S+:[\w.-]+)$/.exec(side?.get(name)?.[0] ?? '')?.[1]);
    if (!values.base || !values.target || !values.live || values.target.includes('://')) continue;
    flags.live?.set(name, [word.replace(/=.*/, () => `=${movedImage(values) ?? values.target}`)]);
  }
  const carried = carryEntries(flags, report, (name, { live, base }) => {
    // A gate that is not named has its default, which the user may never have heard of.
    if (isGate(name)) return live && `feature gate ${live[0]}`;
    return `flag ${(live ?? base)?.join(' ')}`;
  });
  if (isDeepStrictEqual(carried, flags.target)) return;
  // The user's own order is kept where it says the same, so that a second run finds nothing to do.
  result.args = isDeepStrictEqual(carried, parseFlags(sides.live?.args)) ? sides.live?.args : formatFlags(carried);
}

/** The new image from where the user gets the old one. Never its tag or digest. */
function movedImage(sides: Sides<string>): string | undefined {
  const { base, live, target } = mapSides(sides, (image) => (image === undefined ? undefined : splitImage(image)));
  if (!base || !live || !target || isGiven(sides)) return undefined;
  const repository = live.repository === base.repository ? target.repository : live.repository;
  const moved = `${repository && `${repository}/`}${target.name === base.name ? live.name : target.name}${target.suffix}`;
  return moved === sides.target ? undefined : moved;
}

function carryValue(result: JsonObject, parent: Sides, field: string, report: SettingsReport): void {
  const sides = at(parent, field);
  if (!isUserSet(sides)) return;
  if (sides.live === undefined) delete result[field];
  else result[field] = sides.live;
  report.kept.push(sides.live === undefined ? `without ${field}` : `${field} ${JSON.stringify(sides.live)}`);
}

/**
 * For a field that the server fills with defaults: only what the release sets and the user has changed, key by key.
 * What the user has added is theirs in `managedFields`, and survives the write.
 */
function carryChanges(result: JsonObject, parent: Sides, field: string, report: SettingsReport, how?: 'whole'): void {
  const sides = at(parent, field);
  const { base, live, target } = sides;
  const same = (value: unknown, manifest: unknown) => manifest !== undefined && satisfies(value, manifest);
  if (base === undefined || live === undefined || target === undefined || !isUserSet(sides, same)) return;
  if (isJsonObject(base) && isJsonObject(result[field]) && !how) {
    const inner = result[field];
    const own: SettingsReport = { kept: [], dropped: [] };
    for (const key of Object.keys(base)) carryChanges(inner, sides, key, own);
    report.kept.push(...own.kept.map((line) => `${field}.${line}`));
    return;
  }
  result[field] = live;
  report.kept.push(`${field} ${JSON.stringify(live)}`);
}

/** Names only: the values may be credentials. The keys of `fixed` are never carried. */
function carryMap(result: JsonObject, parent: Sides, field: string, report: Report, noun: string, fixed?: unknown) {
  const sides = mapSides(at<JsonObject>(parent, field), (map) => new Map(Object.entries(map ?? {})));
  const carried = carryEntries(sides, report, (key, { live }) =>
    live === undefined || BOOKKEEPING.test(key) || dig(fixed, key) !== undefined ? undefined : `${noun} ${key}`,
  );
  if (carried.size > 0) result[field] = Object.fromEntries(carried);
}

function carryList(result: JsonObject, parent: Sides, field: string, report: SettingsReport, only?: 'additions'): void {
  const idOf = (item: unknown) =>
    String(
      dig(item, 'mountPath') ??
        dig(item, 'name') ??
        JSON.stringify(Object.entries(isJsonObject(item) ? item : {}).sort()),
    );
  const lists = { ...at<unknown[]>(parent, field), target: result[field] as unknown[] | undefined };
  const sides = mapSides(lists, (list) => new Map((list ?? []).map((item) => [idOf(item), item])));
  // The server fills in defaults, so a live item that has all that the manifest says is the manifest's.
  const same = (live: unknown, manifest: unknown) =>
    live === undefined || manifest === undefined ? live === manifest : satisfies(live, manifest);
  const describe = (id: string, { base, live, target }: Sides) => {
    if (only && (base !== undefined || target !== undefined)) return undefined;
    // A volume or a mount that is gone is damage; a variable or a toleration may have been removed on purpose.
    if (live === undefined && field.startsWith('volume')) return undefined;
    return `${field} ${id.startsWith('[') ? JSON.stringify(live ?? base) : id}`;
  };
  const carried = carryEntries(sides, report, describe, same);
  if (isDeepStrictEqual(carried, sides.target)) return;
  const liveOrder = [...(sides.live?.keys() ?? [])];
  const keepsOrder = liveOrder.length === carried.size && liveOrder.every((id) => carried.has(id));
  result[field] = keepsOrder ? liveOrder.map((id) => carried.get(id)) : [...carried.values()];
}
