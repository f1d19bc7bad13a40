/** What Flux and Argo CD add to a folder's files. Each gives the kustomization that its tool would build. */
import { posix } from 'node:path';
import ignore from 'ignore';
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject, type JsonObject, type KubeObject } from '../../../kube/objects.js';
import { perObject } from '../../../lib/memoize.js';
import { patched } from '../change.js';
import { type Section, textOf, valueIn } from '../sections.js';
import { kustomizationIn, listAt, pathFrom, readKustomization } from './layout.js';
import { type Tree, Unrenderable } from './tree.js';

export interface Recipe {
  tree: Tree;
  /** Where the kustomization goes. */
  file: string;
  kustomization: JsonObject;
  /** The tool reads the files as kubectl does, with no kustomize. */
  isDirect?: boolean;
  /** For an object that names none. */
  namespace?: unknown;
  /** Labels and annotations for every object. */
  metadata?: unknown;
}

const VCS = ['.git/', '.gitignore', '.gitmodules', '.gitattributes'];
/** Of what Flux leaves out where a repository has no rule of its own, all that can be YAML. */
const USUALLY_IGNORED = [
  ...['.github/', '.circleci/', '.travis.yml', '.gitlab-ci.yml', 'appveyor.yml', '.drone.yml', 'cloudbuild.yaml'],
  ...['codeship-services.yml', 'codeship-steps.yml', '.goreleaser.yml', '.sops.yaml', '.flux.yaml'],
];

/** Which files Flux leaves out of a repository. Unlike in Git, a later rule can bring one back from an ignored folder. */
export async function ignoredByFlux(tree: Tree, more = ''): Promise<(file: string) => boolean> {
  const files = tree.below('.', () => true).filter((file) => posix.basename(file) === '.sourceignore');
  const rulesOf = (prefix: string, lines: string[]) =>
    lines
      .filter((line) => line.trim() && !line.startsWith('#'))
      .map((line) => ({
        prefix,
        hides: !line.startsWith('!'),
        pattern: ignore({ ignorecase: false, allowRelativePaths: true }).add(line.replace(/^!/, '')),
      }));
  const inFile = async (file: string) =>
    rulesOf(file.slice(0, file.lastIndexOf('/') + 1), textOf(await tree.read(file)).split(/\r?\n/));
  const inFiles = await Promise.all(files.sort((a, b) => a.length - b.length).map(inFile));
  const own = [...inFiles.flat(), ...rulesOf('', more.split(/\r?\n/))];
  const rules = [...rulesOf('', [...VCS, ...(own.length > 0 ? [] : USUALLY_IGNORED)]), ...own];
  return (file) =>
    rules.findLast(({ prefix, pattern }) => file.startsWith(prefix) && pattern.ignores(file.slice(prefix.length)))
      ?.hides ?? false;
}

export async function fluxRecipe(tree: Tree, { spec }: KubeObject): Promise<Recipe> {
  const folder = folderOf(tree, dig(spec, 'path'));
  const file = kustomizationIn(tree, folder);
  const find = () =>
    tree
      .below(folder, (each) => !kustomizationIn(tree, each))
      .filter((path) => tree.isFolder(path) || /\.ya?ml$/.test(path));
  const recipe = file ? await plainRecipe(tree, file) : generated(tree, folder, tree.once(`Flux ${folder}`, find));
  const inline = (each: unknown) => JSON.stringify(each);
  return withOptions(recipe, {
    ...(isJsonObject(spec) && spec),
    namespace: dig(spec, 'targetNamespace'),
    patchesStrategicMerge: listAt(spec, 'patchesStrategicMerge').map(inline),
    patchesJson6902: listAt(spec, 'patchesJson6902').map((each) =>
      patched(each, { patch: inline(dig(each, 'patch')) }),
    ),
    metadata: dig(spec, 'commonMetadata'),
  });
}

export async function argoRecipe(tree: Tree, application: KubeObject, given: unknown): Promise<Recipe> {
  const folder = folderOf(tree, dig(given, 'path'));
  const { name, namespace: home } = application.metadata;
  let source = given;
  for (const suffix of ['', `-${name}`, `-${home}_${name}`]) {
    const file = posix.join(folder, `.argocd-source${suffix}.yaml`);
    if (tree.isFile(file)) source = patched(source, valueIn(await tree.read(file)) ?? {});
  }
  const [options, directory] = [dig(source, 'kustomize'), dig(source, 'directory')];
  const isChart = dig(source, 'helm') || (!options && !directory && tree.isFile(posix.join(folder, 'Chart.yaml')));
  if (isChart || dig(source, 'plugin')) throw madeBy(isChart ? 'a chart' : 'a plugin');
  const file = directory ? undefined : kustomizationIn(tree, folder);
  const recipe = file ? await plainRecipe(tree, file) : generated(tree, folder, await filesOf(tree, folder, directory));
  const [labels, annotations] = [dig(options, 'commonLabels'), dig(options, 'commonAnnotations')];
  const isBare = dig(options, 'labelWithoutSelector');
  const includeTemplates = dig(options, 'labelIncludeTemplates');
  const { kustomization } = recipe;
  if (annotations) Object.assign(kustomization, patched(kustomization, { commonAnnotations: annotations }));
  if (labels && !isBare) Object.assign(kustomization, patched(kustomization, { commonLabels: labels }));
  if (labels && isBare)
    kustomization.labels = [...listAt(kustomization, 'labels'), { pairs: labels, includeTemplates }];
  const images = listAt(options, 'images').map((each) => imageOf(String(each)));
  const namespace = dig(application.spec, 'destination', 'namespace');
  return { ...withOptions(recipe, { ...(isJsonObject(options) && options), images }), namespace, isDirect: !file };
}

/** As `kubectl apply` takes a kustomization, or one file. */
export async function plainRecipe(tree: Tree, file: string): Promise<Recipe> {
  if (kustomizationIn(tree, posix.dirname(file)) !== file)
    return { ...generated(tree, posix.dirname(file), [file]), isDirect: true };
  return { tree, file, kustomization: { ...(await readKustomization(tree, file)) } };
}

export function madeBy(what: string): Unrenderable {
  const text = say`They come from ${{ what }}, which pawl does not render.`;
  return new Unrenderable(
    'render/not-kustomize',
    text,
    'Check that each value to be edited reaches only its own field.',
  );
}

function folderOf(tree: Tree, given: unknown): string {
  const path = pathFrom('.', String(given ?? ''));
  if (tree.isFolder(path)) return path;
  const text = say`The repository has no folder ${{ path }}.`;
  throw new Unrenderable('render/no-folder', text, "Check git.url and git.branch in the worker's configuration.");
}

function generated(tree: Tree, folder: string, paths: string[]): Recipe {
  const resources = paths.map((path) => `./${within(folder, path)}`);
  return { tree, file: posix.join(folder, 'kustomization.yaml'), kustomization: { resources } };
}

function within(folder: string, path: string): string {
  return folder === '.' ? path : path.slice(folder.length + 1);
}

/** What both tools do alike. They set names and images in the folder's own kustomization, and do not wrap it. */
function withOptions(recipe: Recipe, options: JsonObject): Recipe {
  const { tree, file, kustomization } = recipe;
  for (const key of ['namespace', 'namePrefix', 'nameSuffix']) if (options[key]) kustomization[key] = options[key];
  const isWanted = (entry: unknown) =>
    !options.ignoreMissingComponents || tree.isFolder(pathFrom(posix.dirname(file), String(entry)));
  const lists = { ...options, components: listAt(options, 'components').filter(isWanted) };
  for (const key of ['patches', 'components', 'patchesStrategicMerge', 'patchesJson6902']) {
    if (listAt(lists, key).length > 0) kustomization[key] = [...listAt(kustomization, key), ...listAt(lists, key)];
  }
  for (const image of listAt(options, 'images')) {
    const isSame = (each: unknown) => dig(each, 'name') === dig(image, 'name');
    const images = listAt(kustomization, 'images');
    const tag = (dig(image, 'newTag') || dig(image, 'digest')) && { newTag: null, digest: null };
    const merged = patched(patched(images.find(isSame), tag || {}), image);
    kustomization.images = [...images.filter((each) => !isSame(each)), merged];
  }
  return { ...recipe, metadata: options.metadata };
}

/** `[OLD=]NAME[:TAG][@DIGEST]`. */
function imageOf(text: string): JsonObject {
  const [, old, name, newTag, digest] = /^(?:([^=]+)=)?(.+?)(?::([^:/@]+))?(?:@(.+))?$/.exec(text) ?? [];
  return JSON.parse(JSON.stringify({ name: old ?? name, newName: old && name, newTag, digest }));
}

async function filesOf(tree: Tree, folder: string, directory: unknown): Promise<string[]> {
  const [include, exclude] = ['include', 'exclude'].map((key) => globOf(dig(directory, key)));
  const files = tree.once(`Argo CD ${JSON.stringify([folder, directory])}`, () =>
    tree
      .below(folder, () => dig(directory, 'recurse') === true)
      .filter((path) => {
        const relative = within(folder, path);
        const isChosen = !exclude?.test(relative) && (include?.test(relative) ?? true);
        return isChosen && tree.isFile(path) && /\.(ya?ml|json|jsonnet)$/.test(path);
      }),
  );
  if (files.some((file) => file.endsWith('.jsonnet'))) throw madeBy('Jsonnet');
  await Promise.all(files.filter((file) => !tree.atHand(file)).map(tree.read));
  return files.filter((file) => isAppliedByArgo(tree.atHand(file) ?? []));
}

const isAppliedByArgo = perObject(
  (sections: readonly Section[]) =>
    sections.some(({ value }) => dig(value, 'kind') && dig(value, 'metadata')) &&
    !textOf(sections).includes('+argocd:skip-file-rendering'),
);

/** In Argo CD's patterns, `*` also stands for a slash. */
function globOf(pattern: unknown): RegExp | undefined {
  if (typeof pattern !== 'string' || pattern === '') return undefined;
  const signs: Record<string, string> = { '*': '.*', '?': '.', '{': '(', ',': '|', '}': ')', '[!': '[^' };
  try {
    return new RegExp(
      `^${pattern.replace(/\*+|\[!|[?{,}.+^$()|]/g, (sign) => signs[sign.replace(/\*+/, '*')] ?? `\\${sign}`)}$`,
    );
  } catch {
    throw madeBy(`files that match ${pattern}`);
  }
}
