import { cause, Refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import type { Redactor } from '../../api/redactor.js';
import type { ClusterctlConfig } from '../../config/clusterctl.js';
import { groupOf, type KubeObject } from '../../kube/objects.js';
import { decodeText } from '../../lib/text/decode.js';
import { Template, type TemplateVariable } from '../../lib/text/substitute.js';
import { splitDocuments } from '../../lib/text/yaml.js';
import {
  CERT_MANAGER,
  CERT_MANAGER_VERSION_ANNOTATION,
  CLUSTERCTL_LABEL,
  CORE_LABEL,
  PROVIDER_LABEL,
} from '../labels.js';
import type { ReleaseFile } from '../repositories/repository.js';
import { overrideImages, parseManifest, withMetadata, withoutResidue } from './manifest.js';
import { moveToNamespace } from './namespaces.js';
import { SecretFinder } from './secrets.js';

export interface Rendered {
  /** In the order of creation. They share parts with a cache, so they are read-only. */
  objects: KubeObject[];
  /** The override or URL that was read. */
  source: string;
  /** `given` says that the user set it, and is false throughout with `defaultsOnly`. */
  variables: { name: string; required: boolean; given: boolean }[];
  /** One that the user has set renders into a Secret. */
  hasGivenSecrets?: boolean;
}

export interface RenderOptions {
  /** Asked for each variable that the user has not set. */
  fallback?: ((name: string) => string | undefined) | undefined;
  /** Ignores the user's variables and image overrides. */
  defaultsOnly?: boolean | undefined;
}

export interface RenderContext extends RenderOptions {
  config: ClusterctlConfig;
  redactor: Redactor;
  label: string;
  version: string;
  /** One plan's, which renders a file several times, mostly with the same values. */
  memo: RenderMemo;
}

/** By a file's content: its variables, and its objects for each set of values that the plan's redactor has been told of. */
export type RenderMemo = Map<Buffer, { variables: TemplateVariable[]; filled: Map<string, Filled> }>;

interface Filled {
  parsed: KubeObject[];
  inSecrets: string[];
}

export class MissingVariables extends Refusal {
  constructor(
    readonly names: string[],
    release: string,
  ) {
    const [noun, pronoun] = names.length === 1 ? ['variable', 'it'] : ['variables', 'them'];
    const remedy = `Set ${pronoun} in the environment, the clusterctl config, or the management cluster's variables in the worker's configuration.`;
    super(
      cause('variables/missing', say`${{ release, variables: names }} needs the ${noun} ${names.join(', ')}.`, remedy),
    );
  }
}

const CREATED_FIRST = [
  ...'Namespace CustomResourceDefinition StorageClass PersistentVolume PersistentVolumeClaim'.split(' '),
  ...'Secret ConfigMap ServiceAccount LimitRange Pod ReplicaSet'.split(' '),
];

export function renderProviderFile(
  { content, source }: ReleaseFile,
  namespace: string,
  context: RenderContext,
): Rendered {
  const { config, label, defaultsOnly, fallback } = context;
  let opened: { text: string; template: Template } | undefined;
  const open = () => {
    const text = opened?.text ?? decodeText(content, source);
    opened ??= { text, template: new Template(text, source) };
    return opened;
  };
  const known = context.memo.get(content) ?? {
    variables: structuredClone(open().template.variables()),
    filled: new Map<string, Filled>(),
  };
  context.memo.set(content, known);
  const values = new Map<string, string>();
  const variables = known.variables.map(({ name, required }) => {
    const given = defaultsOnly ? undefined : config.variable(name);
    const value = given ?? fallback?.(name);
    if (value !== undefined) values.set(name, value);
    return { name, required, given: given !== undefined };
  });
  const filledText = () => open().template.render((name) => values.get(name));
  const fill = (): Filled => {
    const { text, template } = open();
    const secrets = new SecretFinder(splitDocuments(text, source), context.redactor, template, values);
    const inSecrets = secrets.variablesInSecrets();
    for (const name of inSecrets) secrets.hideVariable(name);
    const missing = variables.filter(({ name, required }) => required && !values.has(name)).map(({ name }) => name);
    if (missing.length > 0) throw new MissingVariables(missing, `${label} ${context.version}`);
    const parsed = parseManifest(filledText(), source);
    secrets.hideSecrets(parsed.map(withoutResidue));
    // The copy lets go of the file's text, of which the names are slices.
    return { parsed, inSecrets: structuredClone(inSecrets) };
  };
  const key = JSON.stringify([...values]);
  const { parsed, inSecrets } = known.filled.get(key) ?? fill();
  known.filled.set(key, { parsed, inSecrets });

  const rank = (each: KubeObject) =>
    each.kind === 'Namespace' ? 0 : groupOf(each.apiVersion) === 'cert-manager.io' ? 1 : 2;
  const objects = moveToNamespace(tidied(parsed, source, context, filledText), namespace, source)
    .map((each) => withMetadata(each, 'labels', { [CLUSTERCTL_LABEL]: '', [PROVIDER_LABEL]: label }))
    .sort((a, b) => rank(a) - rank(b));
  const hasGivenSecrets = variables.some(({ name, given }) => given && inSecrets.includes(name));
  return { objects, source, variables, hasGivenSecrets };
}

export function objectsWith(text: string, { content, source }: ReleaseFile): KubeObject[] {
  const documents = splitDocuments(decodeText(content, source), source).filter((each) => each.includes(text));
  return parseManifest(
    new Template(documents.join(''), source).render(() => undefined),
    source,
  );
}

/** cert-manager's manifest has no variables and keeps its own namespaces. */
export function renderCertManagerFile({ content, source }: ReleaseFile, context: RenderContext): Rendered {
  const text = decodeText(content, source);
  const rank = ({ kind }: KubeObject) =>
    CREATED_FIRST.includes(kind) ? CREATED_FIRST.indexOf(kind) : CREATED_FIRST.length;
  const objects = tidied(parseManifest(text, source), source, context, () => text)
    .map((each) => withMetadata(each, 'labels', { [CLUSTERCTL_LABEL]: '', [CORE_LABEL]: CERT_MANAGER }))
    .map((each) => withMetadata(each, 'annotations', { [CERT_MANAGER_VERSION_ANNOTATION]: context.version }))
    .sort((a, b) => rank(a) - rank(b));
  new SecretFinder(splitDocuments(text, source), context.redactor).hideSecrets(objects);
  return { objects, source, variables: [] };
}

function tidied(parsed: KubeObject[], source: string, context: RenderContext, textOf: () => string): KubeObject[] {
  const { config, label, defaultsOnly } = context;
  const overrideFor = (image: string) => (defaultsOnly ? {} : config.imageOverride(label, image));
  return parsed.map((each) => overrideImages(withoutResidue(each), overrideFor, source, textOf));
}
