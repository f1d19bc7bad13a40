/** Applies a class's inline patches to one of its templates, as the topology controller does for one group. Pure. */

import { Refusal } from '../../../../api/errors.js';
import { type Sentence, say } from '../../../../api/reasons.js';
import { dig, isJsonObject, type JsonObject, type KubeObject, nameOf } from '../../../../kube/objects.js';
import { overlap, type Path, startsWith, withValueAt } from '../../../../kube/paths.js';
import { renderTemplate } from '../../../../lib/go-template/evaluate.js';
import { TemplateError } from '../../../../lib/go-template/values.js';
import { memoize, perObject } from '../../../../lib/memoize.js';
import { parseYamlDocuments } from '../../../../lib/text/yaml.js';
import { TEMPLATE_SPEC } from '../../cluster/contract.js';
import { parsePath } from '../../cluster/edits.js';
import type { Group, TemplateSlot } from '../../cluster/group.js';
import { entryOf } from '../../cluster/topology.js';
import type { ClassPatch, Cluster, JsonPatch, PatchSelector } from '../../cluster/types.js';
import { isUnknown, type Part, type Unknown } from '../facts.js';
import { type Blueprint, templateOf } from './blueprint.js';
import { BUILTIN, builtinsOf, variablesOf } from './variables.js';

/** The Cluster and its class, before or after a hop. */
export interface Stage {
  cluster: Cluster;
  blueprint: Blueprint;
  /** In a hop of a chain: the Cluster's version, which is later than the one that the hop gives. */
  headingFor?: string | undefined;
}

export interface Rendering {
  template: KubeObject;
  /** Its `spec.template.spec` after the patches. The paths of `fields` start there. */
  spec: unknown;
  fields: Part['fields'];
  /** The variables that were read, also by a patch that is switched off. */
  reads: Path[];
  /** Patches on which the controller would fail, and so make nothing. */
  faults: Sentence[];
}

export function externalPatchOf({ clusterClass }: Blueprint): ClassPatch | undefined {
  return clusterClass.spec?.patches?.find(isExternal);
}

function isExternal({ external }: ClassPatch): boolean {
  return Boolean(external?.generatePatchesExtension ?? external?.generateExtension);
}

/** Several checks ask for each. */
const renderingsOf = perObject((stage: Stage) =>
  perObject((group: Group) => memoize((slot: TemplateSlot, version?: string) => rendered(stage, group, slot, version))),
);

/** `variables` stand in for the Cluster's own. */
export function render(stage: Stage, group: Group, slot: TemplateSlot, version?: string, variables?: JsonObject) {
  return variables ? rendered(stage, group, slot, version, variables) : renderingsOf(stage)(group)(slot, version);
}

function rendered(
  stage: Stage,
  group: Group,
  slot: TemplateSlot,
  version?: string,
  variables?: JsonObject,
): Rendering | Unknown {
  const { cluster, blueprint } = stage;
  const template = templateOf(blueprint, cluster, group, slot);
  if (isUnknown(template)) return template;
  const data = {
    ...(variables ?? variablesOf(blueprint.clusterClass, cluster, group)),
    [BUILTIN]: builtinsOf(cluster, group, version, stage.headingFor),
  };
  const patcher = new Patcher(template, data, nameOf(blueprint.clusterClass));
  for (const patch of blueprint.clusterClass.spec?.patches ?? []) {
    const own = (patch.definitions ?? []).filter(({ selector }) => selects(selector, template, cluster, group));
    patcher.apply(
      patch,
      own.flatMap(({ jsonPatches = [] }) => jsonPatches),
    );
  }
  const { document, fields, reads, faults } = patcher;
  return { template, spec: dig(document, ...TEMPLATE_SPEC) ?? {}, fields, reads, faults };
}

function selects(selector: PatchSelector, template: KubeObject, cluster: Cluster, group: Group): boolean {
  const { apiVersion, kind, matchResources: match = {} } = selector;
  if (apiVersion !== template.apiVersion || kind !== template.kind) return false;
  if (group.role === 'controlPlane') return match.controlPlane === true;
  const own = entryOf(cluster, group)?.class ?? '';
  return (match[group.role === 'pool' ? 'machinePoolClass' : 'machineDeploymentClass']?.names ?? []).some(
    (name) =>
      name === own ||
      (name.startsWith('*') && own.endsWith(name.slice(1))) ||
      (name.endsWith('*') && own.startsWith(name.slice(0, -1))),
  );
}

class Patcher {
  readonly fields: Part['fields'];
  readonly reads: Path[] = [];
  readonly faults: Sentence[] = [];
  /** No patch so far was beyond pawl, so a field that is missing here is missing for the controller too. */
  private isExact = true;

  constructor(
    public document: KubeObject,
    private readonly data: JsonObject,
    private readonly className: string,
  ) {
    this.fields = [{ path: [], origin: { from: 'class', template: nameOf(document) } }];
  }

  apply(patch: ClassPatch, operations: JsonPatch[]): void {
    if (isExternal(patch)) this.isExact = false;
    if (operations.length === 0) return;
    const subject = say`patch ${{ patch: patch.name }} of ${{ class: this.className }}`;
    const condition = patch.enabledIf ? this.evaluate(patch.enabledIf, subject) : { value: true, reads: [] };
    if (!isUnknown(condition) && condition.value !== true) return;
    for (const operation of operations) {
      const path = this.pathOf(operation.path);
      const result = isUnknown(condition) ? condition : this.valueOf(operation, subject);
      if (isUnknown(result)) {
        this.isExact = false;
        this.note(path, result);
        continue;
      }
      const needed = operation.op === 'add' ? path.slice(0, -1) : path;
      if (this.isExact && dig(this.document, ...needed) === undefined)
        this.faults.push(
          say`The ${subject} cannot ${operation.op} ${{ path: operation.path }} in ${{ template: nameOf(this.document) }}`,
        );
      this.write(operation, path, result.value);
      const variables = [...result.reads, ...(isUnknown(condition) ? [] : condition.reads)];
      this.note(path, { from: 'patch', patch: patch.name, variables, followsVersion: false });
    }
  }

  private pathOf(pointer: string): Path {
    const path: Path = [];
    for (const escaped of pointer.split('/').slice(1)) {
      const [key, holder] = [escaped.replaceAll('~1', '/').replaceAll('~0', '~'), dig(this.document, ...path)];
      const isItem = !isJsonObject(holder) && /^(-|\d+)$/.test(key);
      path.push(!isItem ? key : key === '-' ? ((holder as unknown[] | undefined)?.length ?? 0) : Number(key));
    }
    return path;
  }

  private write({ op }: JsonPatch, path: Path, value: unknown): void {
    const [list, index] = [path.slice(0, -1), path.at(-1)];
    if (op !== 'add' || typeof index !== 'number') {
      this.document = withValueAt(this.document, path, value ?? undefined);
      return;
    }
    const items = dig(this.document, ...list);
    this.document = withValueAt(this.document, list, (Array.isArray(items) ? items : []).toSpliced(index, 0, value));
    const own = list.slice(TEMPLATE_SPEC.length);
    for (const field of this.fields) {
      const at = field.path[own.length];
      // An item that pawl could not work out holds no place, and must not be hidden by the next one.
      if (typeof at === 'number' && at >= index && startsWith(field.path, own))
        field.path = field.path.with(own.length, at + 1);
    }
  }

  private note(path: Path, origin: Part['fields'][number]['origin']): void {
    if (overlap(path, TEMPLATE_SPEC)) this.fields.push({ path: path.slice(TEMPLATE_SPEC.length), origin });
  }

  private valueOf({ op, value, valueFrom }: JsonPatch, subject: Sentence): { value: unknown; reads: Path[] } | Unknown {
    if (op === 'remove' || !valueFrom) return { value: op === 'remove' ? undefined : value, reads: [] };
    const { variable, template = '' } = valueFrom;
    if (!variable) return this.evaluate(template, subject);
    const path = parsePath(variable);
    const reads = this.read([path]);
    if (dig(this.data, ...path) === undefined)
      this.faults.push(say`The ${subject} needs the variable ${{ variable }}, which has no value`);
    return { value: dig(this.data, ...path), reads };
  }

  private evaluate(source: string, subject: Sentence): { value: unknown; reads: Path[] } | Unknown {
    const paths: Path[] = [];
    try {
      const [value] = parseYamlDocuments(
        renderTemplate(source, this.data, (path) => paths.push(path)),
        'a patch',
      );
      return { value, reads: this.read(paths) };
    } catch (error) {
      if (!(error instanceof TemplateError || error instanceof Refusal)) throw error;
      // The YAML parser's message would quote the text, which may be a secret.
      const why = error instanceof TemplateError ? error.message : 'what it makes is not YAML';
      return { unknown: say`pawl cannot work out the ${subject}: ${{ why }}.` };
    }
  }

  private read(paths: Path[]): Path[] {
    const own = [
      ...new Map(paths.filter(([name]) => name !== BUILTIN).map((path) => [JSON.stringify(path), path])).values(),
    ];
    this.reads.push(...own);
    return own;
  }
}
