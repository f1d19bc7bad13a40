/** Renders a sync from a tree. Its own definition and variables may be in that tree too, and then count as they are there. */
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject, type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import type { BuildOptions } from '../../../lib/tools/kustomize.js';
import type { Position, Section } from '../sections.js';
import { build, type Rendering, type Variables } from './build.js';
import { type Layer, layerOf } from './layout.js';
import { argoRecipe, fluxRecipe, ignoredByFlux, plainRecipe, type Recipe } from './recipes.js';
import type { Edited, Focus } from './selection.js';
import { type Sync, type Syncs, sourcesOf, suppliersOf } from './syncs.js';
import { type Tree, Unrenderable } from './tree.js';

/** All that a sync needs besides its own files. */
interface Setup {
  recipe: Recipe;
  variables: Variables;
  /** The values that come from Secrets. */
  secrets: string[];
  /** The objects in Git that say how to render, and the syncs that apply them. */
  suppliers: { object: KubeObject; sync: Sync; sources: (Position & Section)[] }[];
}

export interface Rendered extends Rendering, Setup {}

const NO_EDIT: Omit<Focus, 'keys'> = { whole: false, edited: new Map(), variables: [] };

/** What one rendering of a commit saves the next, be that of another edit or of another cluster's plan. */
export class Learnt {
  /** By a GitRepository's rules. */
  readonly ignored = new Map<string, (file: string) => boolean>();
  /** The last of each sync. */
  readonly layers = new Map<string, Layer>();
}

export class Renderer {
  /** Those in which an object has turned out to have a name that its file does not suggest. */
  private readonly whole = new Set<string>();
  private readonly setups = new WeakMap<Tree, Map<string, Setup>>();
  private readonly layers = new WeakMap<Setup, Layer>();
  /** Each object of a change is looked for in the same rendering. */
  private last: { setup: Setup; focus: string; rendering: Rendering } | undefined;

  constructor(
    private readonly tree: Tree,
    readonly syncs: Syncs,
    private readonly options: BuildOptions,
    private readonly learnt: Learnt,
  ) {}

  /** At least these objects, if the sync has them. */
  async render(tree: Tree, sync: Sync, keys: string[], above: string[] = []): Promise<Rendered> {
    const setup = await this.setupOf(tree, sync, above);
    const focus = [this.whole.has(sync.id), ...[...new Set(keys)].sort()].join();
    const { last } = this;
    const rendering =
      last?.setup === setup && last.focus === focus ? last.rendering : await this.build(sync, setup, keys);
    this.last = { setup, focus, rendering };
    return { ...setup, ...rendering };
  }

  /** The first of the syncs that renders the object. `others` are rendered with it. */
  async find(tree: Tree, syncs: Sync[], key: string, others: string[] = [], above: string[] = []) {
    let fault: unknown;
    for (const whole of [false, true]) {
      for (const sync of syncs) {
        const tried = whole && !this.whole.has(sync.id) && this.whole.add(sync.id);
        try {
          const rendered = await this.render(tree, sync, [key, ...others], above);
          const object = rendered.objects.get(key);
          if (object) return { ...rendered, sync, object };
        } catch (error) {
          if (!(error instanceof Unrenderable)) throw error;
          fault = error;
        }
        if (tried) this.whole.delete(sync.id);
      }
    }
    if (fault) throw fault;
    return undefined;
  }

  /** Before and after an edit: these objects, and all that it can reach. */
  async both(trees: [Tree, Tree], sync: Sync, keys: string[], edited: Edited): Promise<[Rendered, Rendered]> {
    const [was, is] = [await this.setupOf(trees[0], sync, []), await this.setupOf(trees[1], sync, [])];
    const names = [...new Set([was, is].flatMap(({ variables }) => [...(variables?.keys() ?? [])]))];
    const changed = names.filter((name) => was.variables?.get(name) !== is.variables?.get(name));
    const [before, after] = [was, is].map(({ recipe }) => JSON.stringify({ ...recipe, tree: undefined }));
    const reach = {
      whole: before !== after || changed.some((name) => after?.includes(name)),
      edited,
      variables: changed,
    };
    const render = async (setup: Setup) => ({ ...setup, ...(await this.build(sync, setup, keys, reach)) });
    return Promise.all([render(was), render(is)]);
  }

  private async build(sync: Sync, setup: Setup, keys: string[], reach = NO_EDIT) {
    const focus = { ...reach, whole: reach.whole || this.whole.has(sync.id), keys: new Set(keys) };
    const { tree, file, kustomization } = setup.recipe;
    let layer = this.layers.get(setup);
    if (!layer) {
      const id = 'flux' in sync ? `${sync.id} ${sync.ignore}` : sync.id;
      layer = await layerOf(tree, file, kustomization, this.learnt.layers.get(id));
      this.layers.set(setup, layer);
      this.learnt.layers.set(id, layer);
    }
    return build(setup, layer, focus, this.options);
  }

  private async setupOf(tree: Tree, sync: Sync, above: string[]): Promise<Setup> {
    const known = this.setups.get(tree) ?? new Map<string, Setup>();
    const key = [...above, sync.id, 'isBystander' in sync].join();
    const setup = known.get(key) ?? (await this.setUp(tree, sync, above));
    this.setups.set(tree, known.set(key, setup));
    return setup;
  }

  private async setUp(tree: Tree, sync: Sync, above: string[]): Promise<Setup> {
    const setup: Omit<Setup, 'recipe'> = { variables: undefined, secrets: [], suppliers: [] };
    if ('file' in sync) return { ...setup, recipe: await plainRecipe(tree, sync.file) };
    // A sync that applies its own definition or variables starts from the live ones.
    const latest = async (live: KubeObject) => {
      const found = above.includes(sync.id) ? undefined : await this.inGit(tree, live, [...above, sync.id]);
      if (found) setup.suppliers.push(found, ...found.suppliers);
      setup.secrets.push(...(found?.secrets ?? []));
      return found?.object ?? live;
    };
    if ('argo' in sync) {
      const application = await latest(sync.argo);
      return { ...setup, recipe: await argoRecipe(tree, application, sourcesOf(application)[sync.source]) };
    }
    const definition = sync.isBystander ? sync.flux : await latest(sync.flux);
    const variables = new Map<string, string>();
    const add = (data: unknown, decoded = (text: string) => text) =>
      Object.entries(isJsonObject(data) ? data : {}).map(([name, value]) => {
        const text = decoded(String(value)).replaceAll('\n', '');
        variables.set(name, text);
        return text;
      });
    for (const ref of suppliersOf(definition)) {
      const live = await this.syncs.read(ref);
      if (live?.kind === 'Secret')
        setup.secrets.push(...add(live.data, (text) => Buffer.from(text, 'base64').toString()));
      else if (live) add((await latest(live)).data);
      else if (live === undefined || !ref.optional) {
        const text = say`It takes variables from ${{ object: nameOf(ref) }}, which pawl cannot read.`;
        throw new Unrenderable('render/no-variables', text, 'See that it exists, and that pawl may get it.');
      }
    }
    add(dig(definition.spec, 'postBuild', 'substitute'));
    if (variables.size > 0 || dig(definition.spec, 'postBuild', 'substituteStrategy') === 'Always')
      setup.variables = variables;
    const ignored = this.learnt.ignored.get(sync.ignore) ?? remembered(await ignoredByFlux(this.tree, sync.ignore));
    this.learnt.ignored.set(sync.ignore, ignored);
    return { ...setup, recipe: await fluxRecipe(tree.without(ignored), definition) };
  }

  /** Undefined where the live object is all that pawl can know of it. */
  private async inGit(tree: Tree, live: KubeObject, above: string[]) {
    const owner = await this.syncs.ownerOf(live);
    try {
      const found = owner ? await this.find(tree, await this.syncs.named(owner), keyOf(live), [], above) : undefined;
      return found?.object.sops ? undefined : found;
    } catch (error) {
      if (error instanceof Unrenderable) return undefined;
      throw error;
    }
  }
}

function remembered(test: (file: string) => boolean): (file: string) => boolean {
  const answers = new Map<string, boolean>();
  return (file) => answers.get(file) ?? answers.set(file, test(file)).get(file) === true;
}
