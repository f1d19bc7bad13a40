import escapeRegExp from 'escape-string-regexp';
import { LRUCache } from 'lru-cache';
import { type Refusal, refusal } from '../../api/errors.js';
import { say, type Text } from '../../api/reasons.js';
import type { ImageOverride } from '../../config/clusterctl-sections.js';
import { dig, groupOf, isJsonObject, type KubeObject, nameOf } from '../../kube/objects.js';
import { edit } from '../../kube/paths.js';
import { lineAt } from '../../lib/text/decode.js';
import { Lines, withLine } from '../../lib/text/lines.js';
import { type ParsedSection, parseYamlDocuments } from '../../lib/text/yaml.js';
import { sha256 } from '../digest.js';

/** By document, so that the CRDs, which are nearly all of a manifest, are parsed once whatever the variables are. */
const parsed = new LRUCache<string, ParsedSection>({ maxSize: 16 * 1024 * 1024 });

export function manifestRefusal(code: string, source: string, fault: Text, line?: number): Refusal {
  const remedy = 'Correct the manifest, or put a valid one in the overrides folder.';
  return refusal(code, withLine(say`In ${{ source }}, ${fault}.`, source, line), remedy);
}

/** The objects are shared with later callers: change them only through `edit`. */
export function parseManifest(text: string, source: string): KubeObject[] {
  const memo = (section: string, parse: () => ParsedSection) => {
    const key = sha256(section);
    // The copy lets go of the whole file, of which the parser's strings are slices.
    const result = parsed.get(key) ?? structuredClone(parse());
    parsed.set(key, result, { size: section.length + 1024 });
    return result;
  };
  const objects = parseYamlDocuments(text, source, { memo }).flatMap((each, document) => {
    if (isJsonObject(each) && Object.keys(each).length === 0) return [];
    if (dig(each, 'kind') !== 'List') return [{ object: each, document, at: '' }];
    return [dig(each, 'items') ?? []].flat().map((object, index) => ({ object, document, at: `items.${index}` }));
  });
  if (objects.length === 0) throw manifestRefusal('manifest/empty', source, 'there is no object');
  return objects.map(({ object, document, at }, index) => {
    for (const path of [['apiVersion'], ['kind'], ['metadata', 'name']]) {
      const value = dig(object, ...path);
      if (typeof value === 'string' && value) continue;
      const fault = say`object ${index + 1} has no ${{ field: path.join('.') }}`;
      throw manifestRefusal('manifest/missing-field', source, fault, new Lines(source, text).find(at, document));
    }
    return object as KubeObject;
  });
}

export function withMetadata(
  object: KubeObject,
  field: 'labels' | 'annotations',
  added: Record<string, string>,
): KubeObject {
  return { ...object, metadata: { ...object.metadata, [field]: { ...object.metadata[field], ...added } } };
}

const CONTAINERS = ['containers', 'initContainers'].map((list) => ['spec', 'template', 'spec', list, '*']);
const EMPTY_MEANS_ABSENT = [
  ...CONTAINERS.map((container) => [...container, 'env', '*', 'value']),
  ['subjects', '*', 'apiGroup'],
];
const BUILT_IN_GROUPS = ['', 'apps', 'rbac.authorization.k8s.io', 'admissionregistration.k8s.io'];

/**
 * Takes out what generators and empty variables leave in a manifest and the API server never stores, so that an
 * unchanged object does not look changed. A null in a CRD schema or a custom resource can mean something, and stays.
 */
export function withoutResidue({ status: _status, ...object }: KubeObject): KubeObject {
  if (!BUILT_IN_GROUPS.includes(groupOf(object.apiVersion))) return edit(object, ['metadata'], withoutNulls);
  const clean = withoutNulls(object) as KubeObject;
  return EMPTY_MEANS_ABSENT.reduce(
    (result, path) => edit(result, path, (text) => (text === '' ? undefined : text)),
    clean,
  );
}

const TEXT_MAPS = ['labels', 'annotations', 'matchLabels', 'nodeSelector', 'data', 'stringData'];

/** Go reads a null in a map of text as an empty string, and anywhere else as no value. */
function withoutNulls(value: unknown, key = ''): unknown {
  if (Array.isArray(value)) return value.map((each) => withoutNulls(each));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value);
  return Object.fromEntries(
    TEXT_MAPS.includes(key)
      ? entries.map(([name, each]) => [name, each ?? ''])
      : entries.filter(([, each]) => each !== null).map(([name, each]) => [name, withoutNulls(each, name)]),
  );
}

const IMAGE = /^([^\s@]+)\/([a-z0-9][a-z0-9._-]*)(?::(\w[\w.-]{0,127}))?(?:@([a-z0-9]+:[0-9a-fA-F]{32,}))?$/;

/** Undefined unless the reference is fully qualified, with a registry host. `repository` is all before the name. */
export function parseImage(reference: string) {
  const [, repository, name, tag, digest] = IMAGE.exec(reference) ?? [];
  if (!repository || !name || !/^(localhost(\/|$)|[^/]*[.:])/.test(repository)) return undefined;
  return { repository, name, tag, digest };
}

/** Like clusterctl, looks only at the containers of Deployments and DaemonSets, and keeps a digest under a new tag. */
export function overrideImages(
  object: KubeObject,
  overrideFor: (name: string) => ImageOverride,
  source: string,
  textOf = () => '',
) {
  if (object.kind !== 'Deployment' && object.kind !== 'DaemonSet') return object;
  const change = (reference: unknown) => {
    const image = parseImage(String(reference));
    if (!image) {
      const fault = say`${{ object: nameOf(object) }} has the image "${{ image: String(reference) }}", which is not of the form registry/name:tag`;
      const text = textOf();
      const at = text.search(new RegExp(`\\bimage"?:\\s+["']?${escapeRegExp(String(reference))}["',]*\\s`));
      throw manifestRefusal('manifest/image', source, fault, at < 0 ? undefined : lineAt(text, at));
    }
    const { repository, name, tag, digest } = { ...image, ...overrideFor(image.name) };
    return `${repository.replace(/\/$/, '')}/${name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
  };
  return CONTAINERS.reduce((result, path) => edit(result, [...path, 'image'], change), object);
}
