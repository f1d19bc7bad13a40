/** Which files of the configured Git repository name an API version of Cluster API or a provider. */

import { LRUCache } from 'lru-cache';
import { isJsonObject, type KubeType } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { inBatches } from '../../../lib/grouped.js';
import { MAX_TEXT_BYTES } from '../../../lib/text/decode.js';
import { isBelow, sectionsOf } from '../../../run/delivery/sections.js';
import type { PlanContext } from '../../../run/operation.js';
import type { IsOld } from './writers.js';

const GROUPS = 'cluster\\.x-k8s\\.io';
/** With a colon after it, it is a contract's label. */
const API_VERSION = /([\w.-]*cluster\.x-k8s\.io\/v\d\w*)\b(?!["']?:)/;
const KIND = /\bkind["']?\s*:\s*["']?(\w+)/;
const MANIFEST = /(\.(ya?ml|json|tpl)|(^|\/)Kustomization)$/i;
const FILES_AT_ONCE = 200;
const KIND_WITHIN_LINES = 4;

export interface OldFile {
  path: string;
  types: string[];
  /** It is in `git.path`. Any other may be a base that this cluster shares, or none of its business. */
  isOwn: boolean;
}

interface Scan {
  types: Map<string, KubeType[]>;
  tooLarge: string[];
}

/** By commit, since many management clusters may follow one repository. */
const scans = new LRUCache<string, Scan>({ max: 8 });

/** Leaves out the folders of the worker's other clusters. `versions`, such as `v1beta1`, spare it the other files. */
export async function filesNaming(context: PlanContext, versions: string[], isOld: IsOld) {
  const source = await (await import('../../../run/delivery/source.js')).GitSource.open(context);
  const { repository, neighbours, config } = source;
  const commit = await source.tip();
  const key = [commit, ...versions].join(' ');
  const scan: Scan = scans.get(key) ?? { types: new Map(), tooLarge: [] };
  if (!scans.has(key)) {
    const [all, found] = await Promise.all([repository.files(commit, ['']), repository.filesWith(commit, GROUPS)]);
    const entries = found.flatMap((path) => {
      const entry = MANIFEST.test(path) ? all.get(path) : undefined;
      return entry ? { ...entry, path } : [];
    });
    scan.tooLarge = entries.filter(({ size }) => size > MAX_TEXT_BYTES).map(({ path }) => path);
    const readable = entries.filter(({ size }) => size <= MAX_TEXT_BYTES);
    for (const batch of inBatches(readable, FILES_AT_ONCE)) {
      const contents = await repository.read(batch);
      for (const [index, { path }] of batch.entries()) {
        const text = String(contents[index]);
        if (versions.some((version) => text.includes(version))) scan.types.set(path, typesIn(text, path));
      }
    }
    scans.set(key, scan);
  }
  const { path: own = '' } = config;
  const isOurs = (file: string) =>
    !neighbours.some(({ path }) => path && isBelow(file, path) && !(isBelow(file, own) && own.length >= path.length));
  const files = [...scan.types].flatMap(([path, all]): OldFile[] => {
    const types = [...new Set(all.filter(isOld).map(({ apiVersion, kind }) => `${kind} ${apiVersion}`.trim()))];
    return types.length > 0 && isOurs(path) ? [{ path, types, isOwn: isBelow(path, own) }] : [];
  });
  return { files, tooLarge: scan.tooLarge.filter(isOurs) };
}

/** Those of its objects, references, selectors and Kustomize targets. Pure. */
export function typesIn(text: string, file: string): KubeType[] {
  const found = new Map<string, KubeType>();
  const add = (type: KubeType) => found.set(`${type.apiVersion} ${type.kind}`, type);
  // YAML's anchors can make a small file a very large tree.
  const seen = new Set<unknown>();
  const walk = (value: unknown): void => {
    if (typeof value === 'string' && value.includes('\n')) typesInLines(value).forEach(add);
    if (typeof value !== 'object' || value === null || seen.has(value)) return;
    seen.add(value);
    if (isJsonObject(value)) {
      const { group, version, kind = '', apiVersion = `${group}/${version}` } = value;
      if (kind === CRD.kind) return;
      if (API_VERSION.test(String(apiVersion))) add({ apiVersion: String(apiVersion), kind: String(kind) });
    }
    Object.values(value).forEach(walk);
  };
  for (const section of sectionsOf(text, file)) {
    if (section.isBroken) typesInLines(section.text).forEach(add);
    else walk(section.value);
  }
  return [...found.values()];
}

/** For what is no YAML, such as a chart's template or an inline patch: each API version goes with the nearest kind. */
function typesInLines(text: string): KubeType[] {
  const lines = text.split('\n').map((line) => line.replace(/(^|\s)#.*/, ''));
  const offsets = Array.from({ length: KIND_WITHIN_LINES + 1 }, (_, distance) => [distance, -distance]).flat();
  return lines.flatMap((line, index) => {
    const apiVersion = line.includes('apiVersion') ? API_VERSION.exec(line.slice(0, 1000))?.[1] : undefined;
    if (!apiVersion) return [];
    const kind = offsets.map((offset) => KIND.exec(lines[index + offset] ?? '')?.[1]).find(Boolean) ?? '';
    return { apiVersion, kind };
  });
}
